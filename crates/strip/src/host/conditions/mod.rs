//! The conditions, compiled into flat tables.

mod file;

use super::StripParameters;
use crate::physics::cabling::{
    CHANNEL_STRIPS, Connection, FED_SLOTS, NO_ROW, PAIRS, STRIP_BITS, Tables, entry,
};
use crate::physics::cluster::Cuts;
use cessy_core::{Array, Memory, Result, Setup, ensure, product};
use file::{read_chunk, sort_and_check_cabling};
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
