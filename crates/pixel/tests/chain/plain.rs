//! The whole chain, word by word and straight from the files' bytes. It shares no code with the
//! product, and reads only fragments whose frames are sound.

use crate::fixture::Files;
use cessy_core::RawEvent;
use cessy_pixel::physics::digi::{DataError, Digi};
use cessy_pixel::physics::hit::Hit;
use std::collections::HashMap;

const SLOTS: usize = 57_600;
pub const BAD_CHIPS: usize = 24 * SLOTS;
pub const SKIPPED_CHIPS: usize = 25 * SLOTS + 132;
pub const GAIN_SCALE: usize = 24_008;
pub const GAIN_CODES: usize = GAIN_SCALE + 44;

#[derive(Default)]
pub struct Reconstruction {
    pub digis: Vec<Digi>,
    pub errors: Vec<DataError>,
    pub hits: Vec<Hit>,
}

pub struct Plain<'a>(pub &'a Files);

impl Plain<'_> {
    fn get<T: bytemuck::Pod>(&self, file: &str, offset: usize) -> T {
        bytemuck::pod_read_unaligned(&self.0[file][offset..][..size_of::<T>()])
    }

    pub fn reconstruct(&self, event: &RawEvent) -> Reconstruction {
        let mut result = Reconstruction::default();
        for i in 1..=self.get::<u32>("fedIds.bin", 0) as usize {
            let fed: u16 = self.get("fedIds.bin", 4 * i);
            let [_, _, words @ .., _, _] = bytemuck::cast_slice(event.fragment(fed)) else {
                continue;
            };
            for &word in words.iter().filter(|&&word| word != 0) {
                match self.unpack(fed, word) {
                    Ok(digi) => result.digis.push(digi),
                    Err(code) => result.errors.push(DataError { fed, code, word }),
                }
            }
        }
        let mut clusters = flood_fill(&result.digis);
        clusters.sort_by_key(|members| result.digis[members[0]].module);
        for members in clusters {
            let hit = self.hit(&Vec::from_iter(members.iter().map(|&i| result.digis[i])));
            if hit.charge > if hit.module < 96 { 2000 } else { 4000 } {
                members.iter().for_each(|&i| result.digis[i].cluster = result.hits.len() as i32);
                result.hits.push(hit);
            }
        }
        result
    }

    fn unpack(&self, fed: u16, word: u32) -> Result<Digi, u8> {
        let (link, roc, adc) = (word >> 26, word >> 21 & 31, word as u8);
        let slot = match (link, roc) {
            (_, 30) if word >> 8 & 15 == 1 => return Err(40),
            (_, 25..) => return Err(roc as u8),
            (0 | 49.., _) => return Err(35),
            (_, 0 | 9..) => return Err(36),
            _ => (usize::from(fed) - 1200) * 384 + (link as usize - 1) * 8 + roc as usize,
        };
        let [det_id, chip, module] =
            [3, 4, 5].map(|k| self.get::<i32>("cablingMap.bin", 4 * (k * SLOTS + slot)));
        if det_id == 9999 {
            return Err(36);
        }
        let (word, barrel) = (word as i32, det_id >> 25 & 7 == 1);
        let layer_1 = barrel && det_id >> 20 & 15 == 1;
        let (d, p) = (word >> 16 & 31, word >> 8 & 255);
        let (row, col) =
            if layer_1 { (word >> 8 & 127, word >> 15 & 63) } else { (80 - p / 2, 2 * d + p % 2) };
        if !(0..80).contains(&row) || col >= 52 {
            return Err(37);
        }
        let (row, col) = if chip < 8 {
            (row, (8 - chip) * 52 - 1 - col)
        } else {
            (159 - row, (chip - 8) * 52 + col)
        };
        let (row, col) = if layer_1 || barrel && det_id >> 2 & 1023 >= 5 {
            (159 - row, 415 - col)
        } else {
            (row, col)
        };

        let [min_pedestal, _, min_gain, _, pedestal_step, gain_step]: [f32; 6] =
            self.get("gain.bin", GAIN_SCALE);
        let codes: [u8; 2] =
            self.get("gain.bin", GAIN_CODES + (module * 1664 + col * 4 + row / 80 * 2) as usize);
        let gain = f32::from(codes[0]) * gain_step + min_gain;
        let vcal =
            f32::from(adc) * gain - (f32::from(codes[1]) * pedestal_step + min_pedestal) * gain;
        let electrons = if layer_1 { vcal * 50.0 - 670.0 } else { vcal * 47.0 - 60.0 };
        let masked = [BAD_CHIPS, SKIPPED_CHIPS]
            .iter()
            .any(|flags| self.get::<u8>("cablingMap.bin", flags + slot) != 0);
        let charge = if masked || codes[1] >= 254 { 0 } else { (electrons as u16).max(100) };
        Ok(Digi {
            module: module as u16,
            row: row as u16,
            col: col as u16,
            adc,
            charge,
            cluster: -1,
        })
    }

    fn hit(&self, pixels: &[Digi]) -> Hit {
        let module = pixels[0].module;
        let record: [f32; 25] = self.get("cpefast.bin", 20 + 112 * usize::from(module) + 12);
        let [(x_local, x_local_var, size_x, status_x), (y_local, y_local_var, size_y, status_y)] =
            [0, 1].map(|axis| self.measure(pixels, &record, axis));
        let beam_spot: [f32; 3] = self.get("beamspot.bin", 0);
        let [x, y, z] = [0, 1, 2].map(|k| {
            x_local * record[16 + k] + y_local * record[19 + k] + record[13 + k] - beam_spot[k]
        });

        let t = (x.abs() - y.abs()) / (x.abs() + y.abs()) * if x < 0.0 { -1.0 } else { 1.0 };
        let terms = [406.64190673828125, -1525.589599609375, 3349.97412109375, -10422.177734375f64];
        let series = terms.iter().fold(0.0, |sum, &term| sum * (t * t) + term as f32);
        let angle = (t * series) as i32 + if x < 0.0 { 24576 } else { 8192 };
        let iphi = if y < 0.0 { -angle } else { angle } as i16;

        let charge = pixels.iter().fold(0u32, |sum, pixel| sum.saturating_add(pixel.charge.into()));
        let (r, status) = ((x * x + y * y).sqrt(), status_x | status_y << 2);
        Hit {
            module,
            x_local,
            y_local,
            x_local_var,
            y_local_var,
            x,
            y,
            z,
            r,
            iphi,
            charge,
            size_x,
            size_y,
            status,
        }
    }

    fn measure(&self, pixels: &[Digi], record: &[f32; 25], axis: usize) -> (f32, f32, i16, u8) {
        let sensors: [f32; 4] = self.get("cpefast.bin", 0);
        let (thickness, pitch) =
            (sensors[usize::from(pixels[0].module >= 1184)], sensors[2 + axis]);
        let place = |pixel: &Digi| i32::from([pixel.row, pixel.col][axis]);
        let edge = |i: i32| {
            [i + i32::from(i > 79) + i32::from(i > 80), i + 2 * (i / 52) + i32::from(i % 52 > 0)]
                [axis]
        };
        let big = |i: i32| i32::from([i == 79 || i == 80, i % 52 == 0 || i % 52 == 51][axis]);
        let charge =
            |i| pixels.iter().filter(|p| place(p) == i).map(|p| i32::from(p.charge)).sum::<i32>();
        let (first, last) =
            (pixels.iter().map(place).min().unwrap(), pixels.iter().map(place).max().unwrap());
        let (a, b, q_first, q_last) = (edge(first + 1), edge(last), charge(first), charge(last));

        let centre = record[axis] + pitch * ((a + b) as f32 / 2.0 + [-81.0, -216.0][axis]);
        let cotangent = (centre - record[4 + axis]) * (-1.0 / record[6]);
        let mut width = (thickness * cotangent - record[2 + axis]).abs() - pitch * (b - a) as f32;
        if last - first != 1 || !(0.0..=pitch).contains(&width) {
            width = pitch * (2 + big(first) + big(last)) as f32 / 2.0;
        }
        let position =
            centre + 0.5 * ((q_last - q_first) as f32 / (q_last + q_first) as f32) * width;

        let at_edge = first == 0 || last == [159, 415][axis];
        let kind = if first == last { 1 + big(first) as usize } else { 0 };
        let error = if at_edge { [0.005, 0.0085][axis] } else { record[7 + 3 * axis + kind] };
        let size = 8 * (b + 2 - a + big(first) + big(last))
            - 8 * (q_first - q_last).abs() / (q_first + q_last);
        (
            position,
            error * error,
            size.min(1023) as i16 * if at_edge { -1 } else { 1 },
            [0, 2, 3][kind],
        )
    }
}

/// Lists of digi numbers, in the order of their lowest, which comes first.
fn flood_fill(digis: &[Digi]) -> Vec<Vec<usize>> {
    let key = |digi: &Digi| (digi.module, i32::from(digi.row), i32::from(digi.col));
    let mut unvisited = HashMap::new();
    for (i, digi) in digis.iter().enumerate().filter(|(_, digi)| digi.charge > 0) {
        unvisited.entry(key(digi)).and_modify(|only| *only = None).or_insert(Some(i));
    }
    let cluster =
        |seed: &Digi| {
            let (mut members, mut next) = (vec![unvisited.remove(&key(seed))??], 0);
            while let Some((module, row, col)) = members.get(next).map(|&i| key(&digis[i])) {
                members.extend((0..9).filter_map(|k| {
                    unvisited.remove(&(module, row + k / 3 - 1, col + k % 3 - 1))?
                }));
                next += 1;
            }
            Some(members)
        };
    digis.iter().filter_map(cluster).collect()
}
