//! The rows of the digi and error tables.

use super::cluster::NO_CLUSTER;
use super::topology::MODULES;
use super::word::{Address, CHARGE_SHIFT, Word, code};
use cessy_lane::In;

cessy_lane::columns! {
    /// A pixel that was read out.
    pub struct Digi in DigiColumns {
        /// The module's index, 0 to 1855.
        module: u16,
        /// The row on the module, 0 to 159.
        row: u16,
        /// The column on the module, 0 to 415.
        col: u16,
        /// The raw pulse height.
        adc: u8 = "ADC",
        /// The calibrated charge, 100 to 65535; 0 in a dead or noisy column or a masked chip.
        charge: u16 = "e",
        /// The number of its hit within the event, or -1.
        cluster: i32,
    }
}

cessy_lane::columns! {
    /// A fault in the raw data.
    pub struct DataError in DataErrorColumns {
        /// The FED that sent it.
        fed: u16,
        /// CMS's error code, 25 to 40.
        code: u8,
        /// The offending data word; 0 for a fault of the header or trailer.
        word: u32,
    }
}

/// Finds a cluster's hit number. The arrays are those of the `Clusters` product.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct HitNumbers<'a> {
    pub module_starts: In<'a, u32>,
    pub module_positions: In<'a, u32>,
}

impl HitNumbers<'_> {
    /// The digi for `word`, a pixel of `event` whose cluster is at `position`.
    #[inline(always)]
    pub fn digi(&self, event: usize, word: Word, position: u32) -> Digi {
        let address = Address(word.address);
        let (first, module) = (event * MODULES, event * MODULES + address.module() as usize);
        let cluster = match position {
            NO_CLUSTER => -1,
            _ => {
                let earlier_modules = self.module_starts[module] - self.module_starts[first];
                (earlier_modules + (position - self.module_positions[module])) as i32
            }
        };
        Digi {
            module: address.module() as u16,
            row: address.row() as u16,
            col: address.col() as u16,
            adc: word.signal as u8,
            charge: (word.signal >> CHARGE_SHIFT) as u16,
            cluster,
        }
    }
}

impl DataError {
    /// The row for `word`, if it was at fault.
    #[inline(always)]
    pub fn of_word(fed: u16, word: Word) -> Option<Self> {
        Address(word.address).error().map(|code| Self { fed, code, word: word.signal })
    }
}

/// The faults of a fragment's header and trailer: a bit for each code from 32 on.
#[derive(Clone, Copy, Default)]
pub struct FrameFaults(pub u8);

impl FrameFaults {
    /// Adds a fault.
    pub fn add(&mut self, code: u8) {
        self.0 |= 1 << (code - code::WRONG_FED);
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Their rows, by code.
    #[inline(always)]
    pub fn rows(self, fed: u16) -> impl Iterator<Item = DataError> {
        let bits = (0..8).filter(move |bit| self.0 >> bit & 1 == 1);
        bits.map(move |bit| DataError { fed, code: code::WRONG_FED + bit, word: 0 })
    }
}
