//! The table with one row for every event.

use crate::{Cpu, HostInputs, RawEvents, Result, Stage, Table};

cessy_lane::columns! {
    /// What an event held, whether or not anything was reconstructed in it.
    pub struct EventSummary in EventSummaryColumns {
        /// FED fragments that are not empty, of all detectors.
        fragments: u32,
        /// Their total size.
        raw_bytes: u32 = "B",
    }
}

pub(crate) struct SummariseEvents;

impl Stage for SummariseEvents {
    type Inputs = (RawEvents,);
    type Outputs = Table<EventSummary>;

    fn run_cpu(&self, cpu: &Cpu, (raw,): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        cpu.collect(raw.events().len(), |event, rows| {
            let sizes = || raw.events()[event].fragments().map(|(_, bytes)| bytes.len() as u32);
            let fragments = sizes().filter(|&size| size > 0).count() as u32;
            rows.push(EventSummary { fragments, raw_bytes: sizes().sum() });
        })
    }
}
