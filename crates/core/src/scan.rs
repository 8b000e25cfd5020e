//! Turning counts into offsets.

use crate::{Array, Cpu, Device, Error, Gpu, Host, Ptx, Result, Table};
use cessy_lane::scan::{Counts, ScanSegments, SumSegments};
use cessy_lane::starts::total;
use cessy_lane::{In, Listing, Row};

const PTX: Ptx = Ptx { name: "core", text: include_str!("../kernels.ptx") };

/// Where the rows of some items start.
pub struct Scan<M = Device> {
    /// The sum before each item, then the total.
    pub starts: Array<u32, M>,
    /// The sum before each event, then the total.
    pub event_starts: Array<u32, M>,
}

impl Cpu {
    /// The offsets for `counts`, of which each of the `events` events has equally many.
    pub fn scan(&self, counts: &Array<u32>, events: usize) -> Result<Scan<Host>> {
        let (mut starts, mut total) = (self.array(counts.len() + 1)?, 0u32);
        for (start, &count) in starts.iter_mut().zip(&**counts) {
            (*start, total) = (total, total.wrapping_add(count));
        }
        starts[counts.len()] = total;
        let event_starts = (0..=events).map(|event| starts[event * (counts.len() / events)]);
        Ok(Scan { event_starts: self.copy(&Vec::from_iter(event_starts))?, starts })
    }
}

impl Gpu {
    /// The offsets for `counts`, of which each of the `events` events has equally many.
    pub fn scan(&self, counts: &Array<u32, Device>, events: usize) -> Result<Scan<Device>> {
        if counts.is_empty() {
            return Ok(Scan { starts: self.zeros(1)?, event_starts: self.zeros(events + 1)? });
        }
        let mut scan =
            Scan { starts: self.array(counts.len() + 1)?, event_starts: self.array(events + 1)? };
        let counts = Counts { values: counts.read(), per_event: (counts.len() / events) as u32 };
        let mut totals = self.array(counts.segments())?;
        self.launch(PTX, counts.segments(), SumSegments { counts, totals: totals.write() })?;
        let (starts, event_starts) = (scan.starts.write(), scan.event_starts.write());
        let kernel = ScanSegments { counts, totals: totals.read(), starts, event_starts };
        self.launch(PTX, counts.segments(), kernel)?;
        Ok(scan)
    }

    /// Waits for the totals of `scans`, to size buffers for which the host knows no good bound.
    pub fn totals<const N: usize>(&self, scans: [&Scan<Device>; N]) -> Result<[usize; N]> {
        let starts = self.download(scans.map(|scan| scan.event_starts.buffer.clone()))?;
        let starts: [&[u32]; N] = std::array::from_fn(|i| starts[i].values());
        // No event adds 2^31 by itself, so a sum that wrapped around shows here too.
        if starts.iter().copied().flatten().any(|&start| i32::try_from(start).is_err()) {
            return Err(Error::BatchTooLarge);
        }
        Ok(starts.map(|starts| total(starts) as usize))
    }

    /// A table whose `items`, equally many per event, give unknown numbers of rows. `launch` runs twice,
    /// unless there are none.
    pub fn count_then_write<R: Row>(
        &self,
        events: usize,
        items: usize,
        launch: impl Fn(Listing<R>) -> Result<()>,
    ) -> Result<Table<R, Device>> {
        let mut counts = self.array(items)?;
        launch(Listing {
            counts: counts.write(),
            starts: In::EMPTY,
            rows: self.columns::<R>(0)?.write(),
        })?;
        let scan = self.scan(&counts, events)?;
        let mut columns = self.columns(self.totals([&scan])?[0])?;
        if !columns.is_empty() {
            launch(Listing {
                counts: counts.write(),
                starts: scan.starts.read(),
                rows: columns.write(),
            })?;
        }
        Ok(Table { event_starts: scan.event_starts, columns })
    }
}
