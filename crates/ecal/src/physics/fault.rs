//! What can be wrong with raw data.

cessy_lane::columns! {
    /// A FED, tower or crystal that gave no digis.
    pub struct DataError in DataErrorColumns {
        /// The FED.
        fed: u16,
        /// The tower, from 1; 0 for the whole FED.
        tower: u8,
        /// The strip that the data names; 0 for a whole tower.
        strip: u8,
        /// The crystal that it names in that strip.
        xtal: u8,
        /// The reason, as a number.
        code: u8,
    }
}

cessy_lane::faults! {
    TooShort: "FED dropped: the buffer ends inside its headers",
    WrongFed: "FED dropped: the header names another FED",
    WrongLength: "FED dropped: the header's length differs from the size",
    TriggerType: "FED dropped: neither a physics nor a calibration trigger",
    BadState: "tower dropped: the DCC reports a fault of its link",
    Missing: "tower dropped: its block is missing or has another id",
    BadLength: "tower dropped: impossible block length",
    SampleCount: "tower dropped: it does not have ten samples",
    OutOfSync: "tower dropped: its crossing or event counter differs from the DCC's",
    BadAddress: "tower cut short: a crystal's address is out of range or not rising",
    NotCabled: "crystal dropped: the electronics map has none at this address",
    GainZero: "crystal dropped: gain id 0 without the plateau of saturation",
    GainSwitch: "crystal dropped: the gain returns before five samples have passed",
    StrayWords: "words skipped: they belong to no tower that the header announces",
}
