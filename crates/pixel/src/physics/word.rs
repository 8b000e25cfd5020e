//! From a FED's 32-bit data word to a calibrated pixel.

use super::charge::Calibration;
use super::topology::{Axis, CHIP_COLS, CHIP_ROWS, Cols, LAYER_1_END, Rows};
use cessy_lane::{Arithmetic, In, Int, Lanes, Writing, select};

/// Links of a FED, numbered from 1.
pub const LINKS: i32 = 48;
/// Chips on a link, numbered from 1.
pub const ROCS: i32 = 8;
/// Entries per FED in the chip table. Entry 0 stands for every impossible link or chip number.
pub const SLOTS: usize = (LINKS * ROCS) as usize + 1;

/// The bit fields of a data word, as (lowest bit, width).
mod field {
    pub const LINK: (u32, u32) = (26, 6);
    pub const ROC: (u32, u32) = (21, 5);
    pub const DOUBLE_COL: (u32, u32) = (16, 5);
    pub const PIXEL: (u32, u32) = (8, 8);
    pub const LAYER_1_COL: (u32, u32) = (15, 6);
    pub const LAYER_1_ROW: (u32, u32) = (8, 7);
    pub const TBM_STATE: (u32, u32) = (8, 4);
    pub const ADC: (u32, u32) = (0, 8);
}

/// CMS's numbers for faults in the data.
pub mod code {
    /// From here to 31, the chip number marks one of the FED's own error words.
    pub const FIRST_FED_ERROR: i32 = 25;
    /// The token bit manager reports a fault.
    pub const TBM: i32 = 30;
    /// The header names another FED.
    pub const WRONG_FED: u8 = 32;
    /// There is no trailer.
    pub const NO_TRAILER: u8 = 33;
    /// The trailer gives another length.
    pub const WRONG_LENGTH: u8 = 34;
    /// No such link.
    pub const BAD_LINK: i32 = 35;
    /// No such chip.
    pub const BAD_ROC: i32 = 36;
    /// No such pixel.
    pub const BAD_PLACE: i32 = 37;
    /// The trailer reports a wrong checksum.
    pub const CRC: u8 = 39;
    /// The token bit manager reports an overflow.
    pub const TBM_OVERFLOW: i32 = 40;
}

/// A pixel's place and state in one word: column in bits 0-8, row in 9-16, module in 17-27, then
/// flags. The fields have room to spare, so a step off a module's edge lands on no pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub u32);

impl Address {
    /// The lowest bit of the row.
    pub const ROW_SHIFT: u32 = 9;
    /// The lowest bit of the module.
    pub const MODULE_SHIFT: u32 = 17;
    const MODULE_BITS: u32 = 11;
    /// The distance to the same column of the next row.
    pub const NEXT_ROW: u32 = 1 << Self::ROW_SHIFT;
    /// Bounds [`cell`](Self::cell).
    pub const CELLS: usize = 1 << Self::MODULE_SHIFT;
    /// The bits of the column.
    pub const COL: u32 = Self::NEXT_ROW - 1;
    /// The bits of the row.
    pub const ROW: u32 = Self::CELLS as u32 - Self::NEXT_ROW;
    /// A pixel that joins no cluster.
    pub const MASKED: u32 = 1 << 28;
    /// No pixel. The low byte is the error code, or 0 for padding.
    pub const REJECTED: u32 = 1 << 29;

    /// Whether it may join a cluster.
    #[inline(always)]
    pub fn is_usable(self) -> bool {
        self.0 < Self::MASKED
    }

    /// Whether it is a pixel, usable or not.
    #[inline(always)]
    pub fn is_pixel(self) -> bool {
        self.0 < Self::REJECTED
    }

    /// What was wrong with the word, if anything.
    #[inline(always)]
    pub fn error(self) -> Option<u8> {
        (self.0 > Self::REJECTED).then_some(self.0 as u8)
    }

    /// The pixel's module.
    #[inline(always)]
    pub fn module(self) -> u32 {
        self.0 >> Self::MODULE_SHIFT & ((1 << Self::MODULE_BITS) - 1)
    }

    /// The pixel's row and column together.
    #[inline(always)]
    pub fn cell(self) -> usize {
        self.0 as usize % Self::CELLS
    }

    /// The pixel's row.
    #[inline(always)]
    pub fn row(self) -> u32 {
        self.cell() as u32 >> Self::ROW_SHIFT
    }

    /// The pixel's column.
    #[inline(always)]
    pub fn col(self) -> u32 {
        self.0 & Self::COL
    }
}

/// Where a chip sits, as an [`Address`] whose column is the chip's lowest on the module and whose
/// row is 0 in the module's lower half and 1 in the upper one.
///
/// In the lower half a chip's columns run backwards; in the upper half its rows do.
#[derive(Clone, Copy, Debug)]
pub struct Chip(pub u32);

impl Chip {
    /// An empty slot.
    pub const UNCONNECTED: Self = Self(Address::REJECTED);

    /// Chip number `chip` of a module, which is `turned` if mounted the other way round.
    pub fn new(module: u32, chip: u32, turned: bool, masked: bool) -> Self {
        let (upper, position) = if chip < 8 { (false, 7 - chip) } else { (true, chip - 8) };
        let (upper, position) = if turned { (!upper, 7 - position) } else { (upper, position) };
        let place = u32::from(upper) << Address::ROW_SHIFT | (position * CHIP_COLS as u32);
        Self(module << Address::MODULE_SHIFT | place | if masked { Address::MASKED } else { 0 })
    }

    /// The data word for the module's pixel (`row`, `col`), if this chip sits in `slot` and has it.
    pub fn pack(self, slot: usize, row: i32, col: i32, adc: u8) -> u32 {
        let address = Address(self.0);
        let col = col - address.col() as i32;
        let (row, col) = match address.row() {
            0 => (row, CHIP_COLS - 1 - col),
            _ => (Rows::PIXELS - 1 - row, col),
        };
        let place = if (address.module() as i32) < LAYER_1_END {
            col << field::LAYER_1_COL.0 | row << field::LAYER_1_ROW.0
        } else {
            (col / 2) << field::DOUBLE_COL.0 | (2 * (CHIP_ROWS - row) + col % 2) << field::PIXEL.0
        };
        let (link, roc) = ((slot as i32 - 1) / ROCS + 1, (slot as i32 - 1) % ROCS + 1);
        (link << field::LINK.0 | roc << field::ROC.0 | place) as u32 | u32::from(adc)
    }
}

cessy_lane::columns! {
    /// What a data word turned out to be.
    pub struct Word in WordColumns {
        /// An [`Address`].
        address: u32,
        /// For a pixel, its charge above its 8-bit ADC count. Otherwise the data word itself.
        signal: u32,
    }
}

/// The lowest bit of the charge in [`Word::signal`].
pub const CHARGE_SHIFT: u32 = field::ADC.1;

/// The tables that decode and calibrate words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Decoder<'a> {
    /// [`SLOTS`] of [`Chip`] for each FED that is read.
    pub chips: In<'a, u32>,
    /// Gain and pedestal codes, by module, column and half of the module.
    pub gains: In<'a, u16>,
    /// What the codes mean.
    pub calibration: Calibration,
}

/// How many rows of each table some words give.
#[derive(Clone, Copy, Default)]
#[expect(missing_docs)]
pub struct Tally {
    pub digis: u32,
    pub errors: u32,
}

#[inline(always)]
fn get<I: Int>(word: I, (lowest, width): (u32, u32)) -> I {
    word.bits(lowest, width)
}

#[inline(always)]
fn outside<I: Int>(value: I, lowest: i32, highest: i32) -> I::Mask {
    value.is_lt(lowest) | value.is_gt(highest)
}

impl Decoder<'_> {
    /// The [`Address`] of `word`, from the FED with this index, and the place of its codes in
    /// [`gains`](Self::gains). The word is counted in `tally`.
    #[inline(always)]
    pub fn locate<L: Lanes>(
        &self,
        lanes: L,
        fed: usize,
        word: L::Int,
        tally: &mut Tally,
    ) -> (L::Int, L::Int) {
        let (link, roc) = (get(word, field::LINK), get(word, field::ROC));
        let bad_link = outside(link, 1, LINKS);
        let slot = select(bad_link | outside(roc, 1, ROCS), lanes.int(0), (link - 1) * ROCS + roc);
        let chip = lanes.gather(&self.chips, slot + (fed * SLOTS) as i32);
        let unconnected = chip.is_eq(Chip::UNCONNECTED.0 as i32);
        let module = module(chip);
        let in_layer_1 = module.is_lt(LAYER_1_END);

        let pixel = get(word, field::PIXEL);
        let row = select(in_layer_1, get(word, field::LAYER_1_ROW), -(pixel >> 1) + CHIP_ROWS);
        let paired_col = get(word, field::DOUBLE_COL) << 1 | pixel & 1;
        let col = select(in_layer_1, get(word, field::LAYER_1_COL), paired_col);
        let rejected = unconnected | outside(row, 0, CHIP_ROWS - 1) | col.is_ge(CHIP_COLS);

        let half = chip.bits(Address::ROW_SHIFT, 1);
        let lower = half.is_eq(0);
        let row = select(lower, row, -row + (Rows::PIXELS - 1));
        let col = (chip & Address::COL as i32) + select(lower, -col + (CHIP_COLS - 1), col);
        let mut address = chip & -(Address::CELLS as i32) | row << Address::ROW_SHIFT | col;
        let mut gain_index = (module * Cols::PIXELS + col) << 1 | half;

        let rejects = lanes.count(rejected);
        if rejects > 0 {
            let padding = word.is_eq(0);
            let code =
                select(padding, lanes.int(0), error_code(lanes, word, bad_link, unconnected));
            address = select(rejected, code + Address::REJECTED as i32, address);
            gain_index = select(rejected, lanes.int(0), gain_index);
            tally.errors += rejects - lanes.count(padding);
        }
        tally.digis += L::WIDTH as u32 - rejects;
        (address, gain_index)
    }

    /// Completes a located `word`, given its gain `codes`, as row `at` of `out`.
    #[inline(always)]
    pub fn calibrate<L: Lanes>(
        &self,
        lanes: L,
        [word, address, codes]: [L::Int; 3],
        (out, at): (&WordColumns<Writing<'_>>, usize),
    ) {
        let (adc, in_layer_1) = (get(word, field::ADC), module(address).is_lt(LAYER_1_END));
        let (charge, unusable) = self.calibration.charge(lanes, adc, codes, in_layer_1);
        let is_pixel = address.is_lt(Address::REJECTED as i32);
        let address = address | lanes.when(is_pixel & unusable, Address::MASKED as i32);
        let charge = select(address.is_lt(Address::MASKED as i32), charge, lanes.int(0));
        lanes.store(&out.address, at, address);
        lanes.store(&out.signal, at, select(is_pixel, charge << CHARGE_SHIFT | adc, word));
    }
}

#[inline(always)]
fn module<I: Int>(address: I) -> I {
    address.bits(Address::MODULE_SHIFT, Address::MODULE_BITS)
}

/// Why a word that is not padding was rejected.
#[inline(always)]
fn error_code<L: Lanes>(lanes: L, word: L::Int, bad_link: L::Mask, unconnected: L::Mask) -> L::Int {
    let roc = get(word, field::ROC);
    let overflow = roc.is_eq(code::TBM) & get(word, field::TBM_STATE).is_eq(1);
    let reported = select(overflow, lanes.int(code::TBM_OVERFLOW), roc);
    let found = select(unconnected, lanes.int(code::BAD_ROC), lanes.int(code::BAD_PLACE));
    let found = select(bad_link, lanes.int(code::BAD_LINK), found);
    select(roc.is_ge(code::FIRST_FED_ERROR), reported, found)
}
