//! The table with one row for every event.

use crate::{Cpu, HostInputs, RawEvents, Result, Stage, Table};

cessy_lane::columns! {
    /// What an event held, whether or not anything was reconstructed in it.
    pub struct EventSummary in EventSummaryColumns {
        /// FED fragments that are not empty, of all detectors.
        fragments: u32,
        /// Their total size.
        raw_bytes: u32 = "B",
        /// The run, or 0 if the input does not say.
        run: u32,
        /// The luminosity section, or 0.
        lumi: u32,
        /// CMS's number of the event within its run, or 0.
        event_number: u64,
        /// Unix seconds in the upper 32 bits, and microseconds in the lower.
        time: u64,
        /// 1 if the input gave a time. Otherwise this and `time` are 0.
        has_time: u8,
        /// 0, or why its raw data was not reconstructed: 1 for a wrong checksum, 2 for a broken chain
        /// of fragments, 3 for a FED that occurs twice.
        fault: u8,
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
            let stamp = raw.events()[event].stamp();
            rows.push(EventSummary {
                fragments,
                raw_bytes: sizes().sum(),
                run: stamp.run.unwrap_or(0),
                lumi: stamp.lumi.unwrap_or(0),
                event_number: stamp.number.unwrap_or(0),
                fault: raw.events()[event].fault().map_or(0, |fault| fault as u8),
                time: stamp.time.unwrap_or(0),
                has_time: stamp.time.is_some().into(),
            });
        })
    }
}
