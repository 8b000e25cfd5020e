//! When an event was recorded.

/// The FED of the timing and control system (TCDS), whose fragment identifies an event.
pub const TCDS_FED: u16 = 1024;

/// Byte offsets in that fragment.
const RUN: usize = 40;
const LUMI: usize = 68;
const NUMBER: usize = 96;
const TIME: usize = 360;
const END: usize = TIME + 8;

/// An event's run, section, number and time, as far as its input gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The run.
    pub run: Option<u32>,
    /// The luminosity section.
    pub lumi: Option<u32>,
    /// Its number within the run.
    pub number: Option<u64>,
    /// Unix seconds in the upper half, and microseconds in the lower.
    pub time: Option<u64>,
}

impl Stamp {
    /// Each value of `self`, or else of `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            run: self.run.or(other.run),
            lumi: self.lumi.or(other.lumi),
            number: self.number.or(other.number),
            time: self.time.or(other.time),
        }
    }

    /// What a TCDS fragment says; nothing if it is too short.
    pub fn of_tcds(fragment: &[u8]) -> Self {
        if fragment.len() < END + size_of::<crate::fed::Trailer>() {
            return Self::default();
        }
        Self {
            run: Some(bytemuck::pod_read_unaligned(&fragment[RUN..][..4])),
            lumi: Some(bytemuck::pod_read_unaligned(&fragment[LUMI..][..4])),
            number: Some(bytemuck::pod_read_unaligned(&fragment[NUMBER..][..8])),
            time: Some(bytemuck::pod_read_unaligned(&fragment[TIME..END])),
        }
    }

    /// A TCDS fragment that holds these values and zeros.
    pub fn to_tcds(self, trigger: u32) -> Vec<u8> {
        let mut fragment =
            crate::fed::frame(TCDS_FED, trigger, &[0; END - size_of::<crate::fed::Header>()]);
        fragment[RUN..][..4].copy_from_slice(&self.run.unwrap_or(0).to_le_bytes());
        fragment[LUMI..][..4].copy_from_slice(&self.lumi.unwrap_or(0).to_le_bytes());
        fragment[NUMBER..][..8].copy_from_slice(&self.number.unwrap_or(0).to_le_bytes());
        fragment[TIME..END].copy_from_slice(&self.time.unwrap_or(0).to_le_bytes());
        fragment
    }
}
