//! Payloads to the places of their channels.

use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::Channel;
use crate::physics::payload::Payload;
use cessy_lane::{Atomics, In, Out, Pass};

/// Follows each FED's chain of channel lengths. A thread per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct FindChannels<'a> {
    pub payloads: In<'a, Payload>,
    pub bytes: In<'a, u8>,
    /// The row for each slot.
    pub slot_rows: In<'a, u32>,
    pub rows: u32,
    /// By event and row. Must start as zeros.
    pub channels: Out<'a, Channel>,
    /// By event and slot. Must start as zeros.
    pub faults: Out<'a, u8>,
}

impl Pass for FindChannels<'_> {
    const NAME: &'static str = "strip_find_channels";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let (feds, rows) = (self.slot_rows.len() / FED_SLOTS, self.rows as usize);
        let slot_rows = &self.slot_rows[index % feds * FED_SLOTS..][..FED_SLOTS];
        let (channels, faults) =
            (&self.channels[index / feds * rows..][..rows], &self.faults[index * FED_SLOTS..]);
        self.payloads[index].find_channels(&self.bytes, slot_rows, channels, &faults[..FED_SLOTS]);
    }
}
