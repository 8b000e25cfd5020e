//! Reading and checking the rows of `strip_channels.parquet`.

use super::STRIPS;
use crate::host::FED_IDS;
use crate::physics::cabling::{FED_SLOTS, PAIRS, entry};
use arrow_array::types::{Float32Type, UInt8Type, UInt16Type, UInt32Type};
use cessy_core::{ConditionsFile, Result, TableChunk, ensure};

/// One row of the file.
pub(super) struct Record {
    pub fed: u16,
    pub channel: u8,
    pub det_id: u32,
    pub pair: u8,
    pub module_bad: bool,
    pub inverse_thickness: f32,
    pub gains: [f32; 2],
    /// Bad strips are marked already.
    pub noise: [u16; STRIPS],
}

pub(super) fn read_chunk(
    file: &ConditionsFile,
    chunk: &TableChunk,
    records: &mut Vec<Record>,
) -> Result<()> {
    let (feds, channels) =
        (chunk.numbers::<UInt16Type>("fed")?, chunk.numbers::<UInt8Type>("channel")?);
    let (det_ids, pairs) =
        (chunk.numbers::<UInt32Type>("det_id")?, chunk.numbers::<UInt8Type>("apv_pair")?);
    let (bad_modules, thicknesses) =
        (chunk.numbers::<UInt8Type>("module_bad")?, chunk.numbers::<Float32Type>("inv_thickness")?);
    let (noises, gains) =
        (chunk.lists::<UInt16Type>("noise")?, chunk.lists::<Float32Type>("gain")?);
    let bad_strips = chunk.lists::<UInt8Type>("bad_strips")?;
    for i in 0..feds.len() {
        let (fed, channel, det_id, pair) = (feds[i], channels[i], det_ids[i], pairs[i]);
        let (module_bad, inverse_thickness) = (bad_modules[i] != 0, thicknesses[i]);
        let name = format_args!("FED {fed}, channel {channel}");
        ensure!(
            file,
            FED_IDS.contains(&fed) && usize::from(channel) < FED_SLOTS - 1,
            "{name} is not a strip channel"
        );
        ensure!(
            file,
            records.len() < FED_IDS.len() * FED_SLOTS,
            "it has more rows than the tracker has channels"
        );
        ensure!(file, usize::from(pair) < PAIRS, "{name} has apv_pair {pair}, not 0, 1 or 2");
        let mut record = Record {
            fed,
            channel,
            det_id,
            pair,
            module_bad,
            inverse_thickness,
            gains: [1.0; 2],
            noise: [0; STRIPS],
        };
        if !module_bad {
            let (noise, gains) = (&noises[i], &gains[i]);
            ensure!(
                file,
                noise.len() == STRIPS,
                "{name} has {} noise values, not {STRIPS}",
                noise.len()
            );
            let highest = noise.iter().fold(0, |highest, &value| value.max(highest));
            ensure!(
                file,
                highest >> entry::NOISE_BITS == 0,
                "{name} has a noise of {highest}, above 511 tenths of a count"
            );
            let sane = |value: &f32| (1e-4..=1e4).contains(value);
            ensure!(
                file,
                gains.len() == 2 && gains.iter().all(sane),
                "{name} has the gains {:?}, not two between 0.0001 and 10000",
                &gains[..]
            );
            ensure!(
                file,
                sane(&inverse_thickness),
                "{name} has an inv_thickness of {inverse_thickness}, not between 0.0001 and 10000"
            );
            record.gains.copy_from_slice(gains);
            record.noise.copy_from_slice(noise);
            bad_strips[i]
                .iter()
                .for_each(|&strip| record.noise[usize::from(strip)] |= entry::BAD_BITS);
        }
        records.push(record);
    }
    Ok(())
}

/// Leaves the records in order of module and pair.
pub(super) fn sort_and_check_cabling(file: &ConditionsFile, records: &mut [&Record]) -> Result<()> {
    records.sort_by_key(|record| (record.fed, record.channel));
    for [a, b] in records.array_windows() {
        ensure!(
            file,
            (a.fed, a.channel) != (b.fed, b.channel),
            "FED {}, channel {} has two rows",
            a.fed,
            a.channel
        );
    }
    records.sort_by_key(|record| (record.det_id, record.pair));
    for [a, b] in records.array_windows().filter(|[a, b]| a.det_id == b.det_id) {
        ensure!(file, a.pair != b.pair, "pair {} of det_id {} is cabled twice", a.pair, a.det_id);
        let agree = a.module_bad == b.module_bad
            && (a.module_bad || a.inverse_thickness == b.inverse_thickness);
        ensure!(
            file,
            agree,
            "the rows of det_id {} disagree on module_bad or inv_thickness",
            a.det_id
        );
    }
    Ok(())
}
