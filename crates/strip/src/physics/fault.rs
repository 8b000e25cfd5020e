//! Why data was left out.

use super::cabling::FED_SLOTS;

cessy_lane::faults! {
    ShortBuffer: "FED dropped: the buffer ends inside its headers",
    WordOrder: "FED dropped: unknown word order",
    Marker: "FED dropped: wrong header or trailer marker",
    Length: "FED dropped: the trailer's length differs from the size",
    Link: "FED dropped: the trailer reports a link error or a wrong id",
    SourceId: "FED dropped: the source id is not a strip FED's",
    HeaderType: "FED dropped: unknown front-end header type",
    Mode: "FED dropped: invalid readout mode",
    NotZeroSuppressed: "FED dropped: the readout mode is not zero-suppressed",
    Overflow: "FED dropped: a front-end unit overflowed",
    BeyondPayload: "FED dropped: a channel extends beyond the payload",
    ShortChannel: "FED dropped: a channel is shorter than its header",
    UnitAbsent: "channel skipped: its unit is disabled or sent nothing",
    Status: "channel skipped: bad status bits",
    LongChannel: "channel skipped: 4096 bytes or longer",
    ApvAddress: "channel skipped: wrong APV address",
    RunOutOfOrder: "channel cut short: a run starts before the last one ends",
    RunCutOff: "run cut short: it claims more samples than the channel holds",
    RunPastLastStrip: "run cut short: it goes past strip 255",
}

cessy_lane::columns! {
    /// A fault in the raw data.
    pub struct DataError in DataErrorColumns {
        /// The FED that sent it.
        fed: u16,
        /// The channel, 0 to 95; -1 if the whole FED was dropped.
        channel: i8,
        /// The number of the reason.
        code: u8,
    }
}

impl DataError {
    /// The row for one of an event's slots, if its `code` is that of a fault.
    #[inline(always)]
    pub fn of_slot(feds: &[u16], slot: usize, code: u8) -> Option<Self> {
        let channel = (slot % FED_SLOTS) as i8 - 1;
        (code != Fault::None as u8).then(|| Self { fed: feds[slot / FED_SLOTS], channel, code })
    }
}
