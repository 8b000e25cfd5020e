//! `strip_channels.parquet`, checked and compiled into flat tables.

use super::{FED_IDS, StripParameters};
use crate::physics::cabling::{
    CHANNEL_STRIPS, Connection, FED_SLOTS, NO_ROW, PAIRS, STRIP_BITS, Tables, entry,
};
use crate::physics::cluster::Cuts;
use arrow_array::types::{Float32Type, UInt8Type, UInt16Type, UInt32Type};
use cessy_core::{Array, ConditionsFile, Memory, Result, Setup, TableChunk, ensure, product};
use std::sync::Arc;

pub(super) const FILE: &str = "strip_channels.parquet";
const STRIPS: usize = CHANNEL_STRIPS as usize;

product! {
    /// The strip conditions and parameters, as the loops want them. Bad modules are left out.
    pub struct StripConditions<M> {
        /// The FEDs to read, in order.
        pub feds: Array<u16, M>,
        /// The row for each of their slots.
        pub slot_rows: Array<u32, M>,
        /// See [`Tables::connections`].
        pub connections: Array<Connection, M>,
        /// See [`Tables::noise`]. A few spare entries follow, which the CPU copies and ignores.
        pub noise: Array<u16, M>,
        /// See [`Tables::modules`].
        pub modules: Array<[u32; PAIRS], M>,
        /// See [`Tables::inverse_thicknesses`].
        pub inverse_thicknesses: Array<f32, M>,
        /// What the host needs on either backend.
        pub constants: Arc<Constants>,
    }
}

/// The part of the conditions that stays on the host.
pub struct Constants {
    /// The FEDs to read, in order.
    pub feds: Vec<u16>,
    /// The FED and number of every channel, those of bad modules included, in order.
    pub cabled: Vec<(u16, u8)>,
    /// CMS's identifier of each module, in ascending order.
    pub det_ids: Array<u32>,
    /// The clustering parameters.
    pub cuts: Cuts,
    /// Whether a wrong APV address skips a channel.
    pub check_apv_address: bool,
}

impl<M: Memory> StripConditions<M> {
    pub(super) fn tables(&self) -> Tables<'_> {
        Tables {
            connections: self.connections.read(),
            noise: self.noise.read(),
            modules: self.modules.read(),
            inverse_thicknesses: self.inverse_thicknesses.read(),
        }
    }
}

/// One row of the file.
struct Record {
    fed: u16,
    channel: u8,
    det_id: u32,
    pair: u8,
    module_bad: bool,
    inverse_thickness: f32,
    gains: [f32; 2],
    /// Bad strips are marked already.
    noise: [u16; STRIPS],
}

impl StripConditions {
    pub(super) fn load(setup: &mut Setup, parameters: StripParameters) -> Result<Self> {
        let file = setup.read(FILE)?;
        setup.record_parameters("strip", &parameters);
        let mut records = Vec::new();
        file.for_each_chunk(|chunk| read_chunk(&file, chunk, &mut records))?;
        let mut records = Vec::from_iter(&records);
        sort_and_check_cabling(&file, &mut records)?;

        let mut cabled = Vec::from_iter(records.iter().map(|record| (record.fed, record.channel)));
        cabled.sort_unstable();
        let mut feds = Vec::from_iter(cabled.iter().map(|&(fed, _)| fed));
        feds.dedup();
        records.retain(|record| !record.module_bad);
        ensure!(file, !records.is_empty(), "it lists no channel of a good module");

        let (mut slot_rows, mut noise) = (
            vec![NO_ROW; feds.len() * FED_SLOTS],
            Array::zeros(records.len() * STRIPS + super::cluster::COPY),
        );
        let (mut connections, mut modules, mut det_ids) = (Vec::new(), Vec::new(), Vec::new());
        let mut thicknesses = Vec::new();
        for channels in records.chunk_by(|a, b| a.det_id == b.det_id) {
            let mut module = [NO_ROW; PAIRS];
            let (mut bad_run, mut next_pair) = (0, 0);
            for record in channels {
                let row = connections.len();
                let slot = feds.partition_point(|&fed| fed < record.fed) * FED_SLOTS
                    + 1
                    + usize::from(record.channel);
                (module[usize::from(record.pair)], slot_rows[slot]) = (row as u32, row as u32);
                let position = (modules.len() as u32) << STRIP_BITS
                    | (u32::from(record.pair) * CHANNEL_STRIPS);
                let inverse_gains = record.gains.map(|gain| 1.0 / gain);
                connections.push(Connection { position, slot: slot as u32, inverse_gains });

                bad_run = if record.pair == next_pair { bad_run } else { 0 };
                next_pair = record.pair + 1;
                for (compiled, &stored) in noise[row * STRIPS..].iter_mut().zip(&record.noise) {
                    let bridged =
                        if bad_run <= parameters.max_sequential_bad { bad_run } else { 0 };
                    *compiled = stored | bridged << entry::NOISE_BITS;
                    bad_run = if stored >= entry::BAD_BITS { bad_run + 1 } else { 0 };
                }
            }
            modules.push(module);
            thicknesses.push(channels[0].inverse_thickness);
            det_ids.push(channels[0].det_id);
        }
        let (cuts, check_apv_address) = (parameters.cuts(), parameters.apv_emulator_check);
        Ok(Self {
            feds: feds[..].into(),
            slot_rows: slot_rows[..].into(),
            connections: connections[..].into(),
            noise,
            modules: modules[..].into(),
            inverse_thicknesses: thicknesses[..].into(),
            constants: Arc::new(Constants {
                feds,
                cabled,
                det_ids: det_ids[..].into(),
                cuts,
                check_apv_address,
            }),
        })
    }
}

fn read_chunk(file: &ConditionsFile, chunk: &TableChunk, records: &mut Vec<Record>) -> Result<()> {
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
fn sort_and_check_cabling(file: &ConditionsFile, records: &mut [&Record]) -> Result<()> {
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
