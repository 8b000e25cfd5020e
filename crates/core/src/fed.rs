//! The header and trailer that frame every front-end driver's (FED's) fragment.

/// The highest FED id.
pub const MAX_ID: u16 = 4096;

/// The first 64-bit word of a fragment.
#[derive(Clone, Copy, Debug)]
pub struct Header(pub u64);

/// The last 64-bit word of a fragment.
#[derive(Clone, Copy, Debug)]
pub struct Trailer(pub u64);

const HEADER_MARKER: u64 = 0x5;
const TRAILER_MARKER: u64 = 0xa;
const ANOTHER_WORD: u64 = 1 << 3;
const LOW_24_BITS: u64 = 0xff_ffff;

impl Header {
    /// Whether the word is marked as a header.
    pub fn has_marker(self) -> bool {
        self.0 >> 60 == HEADER_MARKER
    }

    /// The FED that sent the fragment.
    pub fn fed(self) -> u16 {
        (self.0 >> 8 & 0xfff) as u16
    }

    /// Whether the next word is a header too.
    pub fn continues(self) -> bool {
        self.has_marker() && self.0 & ANOTHER_WORD != 0
    }
}

impl Trailer {
    /// Whether the word is marked as a trailer.
    pub fn has_marker(self) -> bool {
        self.0 >> 60 == TRAILER_MARKER
    }

    /// The fragment's length in 64-bit words, header and trailer included.
    pub fn length(self) -> usize {
        (self.0 >> 32 & LOW_24_BITS) as usize
    }

    /// Whether the receiver found the FED's checksum wrong.
    pub fn crc_error(self) -> bool {
        self.0 & 1 << 2 != 0
    }

    /// Whether bit 14 or 15 is set. They report a link error and a wrong id; sources differ on which is which.
    pub fn link_error(self) -> bool {
        self.0 & 3 << 14 != 0
    }

    /// Whether the word before is a trailer too.
    pub fn continues(self) -> bool {
        self.has_marker() && self.0 & ANOTHER_WORD != 0
    }
}

/// A physics-trigger fragment around `payload`, which is padded with zeros to whole words.
/// Its checksum field is 0, as in CMS's simulation.
pub fn frame(fed: u16, trigger: u32, payload: &[u8]) -> Vec<u8> {
    let words = payload.len().div_ceil(8) + 2;
    let trigger = u64::from(trigger) & LOW_24_BITS;
    let header = HEADER_MARKER << 60 | 1 << 56 | trigger << 32 | u64::from(fed) << 8;
    let trailer = TRAILER_MARKER << 60 | (words as u64 & LOW_24_BITS) << 32;
    let mut fragment = [&header.to_le_bytes(), payload].concat();
    fragment.resize(8 * (words - 1), 0);
    fragment.extend(trailer.to_le_bytes());
    fragment
}
