//! The samples of some whole modules, end to end.
//!
//! Runs and clusters are a few strips long, so a loop over one of them would mispredict its end
//! every time. Instead, the CPU makes flat passes over a stretch that stays in its cache.

use crate::physics::cabling::{CHANNEL_STRIPS, Connection, PAIRS, STRIP_BITS, Tables, entry};
use crate::physics::channel::{Channel, Encoding, Run};
use crate::physics::fault::Fault;
use bytemuck::Zeroable;
use cessy_lane::simd::prefetch;
use cessy_lane::{Lanes, cells};
use std::hint::cold_path;

/// A stretch ends with the module that brings it to this many samples. More would spill out of
/// the first cache; fewer would end the loops more often.
const STRETCH: usize = 448;
/// Clusters are copied in pieces of this many strips, whatever their length. What goes
/// past the end is overwritten by the next one.
pub const COPY: usize = 16;
/// Likewise for a run. Few are longer, and more would fetch cache lines of noise in vain.
const PIECE: usize = 8;
/// A power of two, so that masking replaces bounds checks.
pub const ROOM: usize = (STRETCH + PAIRS * CHANNEL_STRIPS as usize + COPY).next_power_of_two();
/// A channel's bytes are asked for this many rows before their use.
const LOOK_AHEAD: usize = 8;

/// A value for each sample or candidate of a stretch. The spare length takes a SIMD step's spill,
/// and starts each list on a cache line, in a different set from its neighbours.
pub type List<T> = [T; ROOM + 64];

/// Noise that has been asked for: [`PIECE`] entries from `index` on, for the samples from `to` on.
#[derive(Clone, Copy, Zeroable)]
struct Fetch {
    index: u32,
    to: u32,
}

/// The channel that a run is on.
#[derive(Clone, Copy)]
struct Source<'a> {
    noise: &'a [u16],
    row: usize,
    connection: &'a Connection,
}

/// Kept apart from the stretch, and so in registers.
struct Filled {
    fetches: usize,
    samples: usize,
}

/// What is known of each sample.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Stretch {
    pub positions: List<i32>,
    pub samples: List<u8>,
    /// From the noise table. Past the end they are bad strips, so that spare lanes add nothing.
    pub entries: List<u16>,
    pub inverse_gains: List<f32>,
    fetches: List<Fetch>,
    fetch_count: usize,
    pub len: usize,
}

impl Stretch {
    /// Takes whole modules from `*next_row` on, and notes their `faults` by slot. It is only empty at the
    /// event's end.
    #[inline(always)]
    pub fn lay_out<L: Lanes>(
        &mut self,
        lanes: L,
        tables: Tables,
        (bytes, channels): (&[u8], &[Channel]),
        next_row: &mut usize,
        faults: &mut [u8],
    ) {
        let (mut row, mut filled) = (*next_row, Filled { fetches: 0, samples: 0 });
        let (connections, noise) = (&tables.connections[..channels.len()], tables.noise.as_slice());
        let module = |row: usize| connections[row].position >> STRIP_BITS;
        while row < channels.len() && (filled.samples < STRETCH || module(row) == module(row - 1)) {
            let (channel, source) =
                (channels[row], Source { noise, row, connection: &connections[row] });
            let later = channels[(row + LOOK_AHEAD).min(channels.len() - 1)];
            prefetch(bytes.as_ptr().wrapping_add(later.start as usize));
            // Zeros are a channel without data, which must not cost a branch of its own.
            let fault = if channel.encoding.bits <= 8 && channel.encoding.shift == 0 {
                Channel { encoding: Encoding::BYTE, ..channel }.for_each_run(
                    bytes,
                    #[inline(always)]
                    |run| self.add_bytes(lanes, source, bytes, run, &mut filled),
                )
            } else {
                cold_path();
                channel.for_each_run(
                    bytes,
                    #[inline(always)]
                    |run| self.add_any(lanes, source, (bytes, channel.encoding), run, &mut filled),
                )
            };
            if fault != Fault::None {
                cold_path();
                faults[source.connection.slot as usize] = fault as u8;
            }
            row += 1;
        }
        (*next_row, self.len, self.fetch_count) = (row, filled.samples, filled.fetches);
    }

    /// Adds a run of plain bytes.
    #[inline(always)]
    fn add_bytes<L: Lanes>(
        &mut self,
        lanes: L,
        source: Source,
        bytes: &[u8],
        mut run: Run,
        filled: &mut Filled,
    ) {
        while let Some(samples) = bytes.get(run.start as usize..run.start as usize + PIECE) {
            self.samples[filled.samples % ROOM..][..PIECE].copy_from_slice(samples);
            self.place(lanes, source, Run { count: run.count.min(PIECE as u32), ..run }, filled);
            if run.count <= PIECE as u32 {
                return;
            }
            let step = PIECE as u32;
            run = Run { strip: run.strip + step, count: run.count - step, start: run.start + step };
        }
        cold_path();
        self.add_any(lanes, source, (bytes, Encoding::BYTE), run, filled);
    }

    #[inline(always)]
    fn add_any<L: Lanes>(
        &mut self,
        lanes: L,
        source: Source,
        (bytes, encoding): (&[u8], Encoding),
        run: Run,
        filled: &mut Filled,
    ) {
        decode(
            bytes,
            encoding,
            run.start,
            &mut self.samples[filled.samples..][..run.count as usize],
        );
        for i in (0..run.count).step_by(PIECE) {
            let piece =
                Run { strip: run.strip + i, count: (run.count - i).min(PIECE as u32), ..run };
            self.place(lanes, source, piece, filled);
        }
    }

    /// Completes a run of up to [`PIECE`] samples, but for their noise.
    #[inline(always)]
    fn place<L: Lanes>(&mut self, lanes: L, source: Source, run: Run, filled: &mut Filled) {
        let Source { noise, row, connection } = source;
        let (index, to) = (row as u32 * CHANNEL_STRIPS + run.strip, filled.samples % ROOM);
        prefetch(noise.as_ptr().wrapping_add(index as usize));
        prefetch(noise.as_ptr().wrapping_add(index as usize + PIECE - 1));
        self.fetches[filled.fetches % ROOM] = Fetch { index, to: to as u32 };
        let connection = *connection;
        for i in steps::<L>(PIECE) {
            let strips = lanes.counting(i as i32) + run.strip as i32;
            let inverse_gains = connection.inverse_gain(lanes, strips);
            lanes.store(cells(&mut self.positions), to + i, strips + connection.position as i32);
            lanes.store_float(cells(&mut self.inverse_gains), to + i, inverse_gains);
        }
        filled.fetches += usize::from(run.count > 0);
        filled.samples += run.count as usize;
    }

    /// Fills in `entries`.
    #[inline(always)]
    pub fn fetch_noise(&mut self, noise: &[u16]) {
        for &Fetch { index, to } in &self.fetches[..self.fetch_count] {
            let entries = &noise[index as usize..index as usize + PIECE];
            self.entries[to as usize % ROOM..][..PIECE].copy_from_slice(entries);
        }
        self.entries[self.len % ROOM..][..COPY].fill(entry::BAD_BITS);
    }
}

/// Not inlined, to leave the registers to the usual path.
#[inline(never)]
fn decode(bytes: &[u8], encoding: Encoding, start: u32, samples: &mut [u8]) {
    (0..).zip(samples).for_each(|(i, sample)| *sample = encoding.sample(bytes, start, i) as u8);
}

/// The first item of each SIMD step over `len` items of a stretch.
#[inline(always)]
pub fn steps<L: Lanes>(len: usize) -> impl Iterator<Item = usize> {
    cessy_lane::steps::<L>(len.min(ROOM))
}
