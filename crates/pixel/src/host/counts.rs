//! The numbers by which pixeltrack-standalone validates an event.

use super::{Hits, Unpacked};
use crate::physics::topology::MODULES;
use crate::physics::word::Address;
use cessy_core::{Cpu, HostInputs, Result, Stage, Table};

cessy_lane::columns! {
    /// What an event's pixel data holds.
    pub struct Counts in CountsColumns {
        /// Modules with a pixel that is not masked.
        modules: u32,
        /// Data words, padding and error words included.
        words: u32,
        /// Clusters that pass the charge cut.
        clusters: u32,
    }
}

pub(super) struct CountStage;

impl Stage for CountStage {
    type Inputs = (Unpacked, Hits);
    type Outputs = Table<Counts>;

    fn run_cpu(&self, cpu: &Cpu, (unpacked, hits): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        cpu.collect(unpacked.events, |event, rows| {
            let words = &unpacked.words.read().address.as_slice()
                [unpacked.words_of(unpacked.fragments_of(event))];
            let mut is_hit = [false; MODULES];
            for address in words.iter().copied().map(Address).filter(|address| address.is_usable())
            {
                is_hit[address.module() as usize] = true;
            }
            rows.push(Counts {
                modules: is_hit.into_iter().map(u32::from).sum(),
                words: words.len() as u32,
                clusters: hits.table.event_range(event).len() as u32,
            });
        })
    }
}
