//! Which crystals there are.

use super::files::{self, Constants, Crystal};
use super::{Cells, LARGEST, check_number, part_of};
use crate::host::parameters::MAX_STATUS;
use crate::physics::crystal::{BARREL, ENDCAP, NUMBERS, is_well_formed};
use cessy_core::{Array, ConditionsFile, Result, Setup, ensure, product};
use cessy_lane::{ElementType, Row};
use std::sync::Arc;

product! {
    /// The crystals that exist.
    pub struct CrystalList<M> {
        /// By crystal number, and 0 in the gaps.
        pub det_ids: Array<u32, M>,
        /// A bit for each, at its [`bit`].
        present: Arc<Bits>,
        /// The rows of the file.
        pub rows: Arc<Vec<Crystal>>,
        /// For the barrel and the endcaps.
        pub constants: Arc<[Constants; 2]>,
    }
}

type Bits = [u32; 1 << (PLACE_BITS + 1 - u32::BITS.ilog2())];
const PLACE_BITS: u32 = 17;

/// The word and bit for a `det_id`, and whether it has bits set that no crystal has.
#[inline(always)]
fn bit(det_id: u32) -> (usize, u32, bool) {
    const PART: u32 = ENDCAP - BARREL;
    const PLACE: u32 = (1 << PLACE_BITS) - 1;
    let offset = det_id.wrapping_sub(BARREL);
    let index = offset & PLACE | (offset & PART) >> (PART.ilog2() - PLACE_BITS);
    ((index / u32::BITS) as usize, index % u32::BITS, offset & !(PART | PLACE) != 0)
}

impl CrystalList {
    pub fn load(setup: &mut Setup) -> Result<Self> {
        let file = setup.read(files::CRYSTALS)?;
        let rows = file.rows::<Crystal>()?;
        ensure!(file, !rows.is_empty(), "it lists no crystal");
        let (mut det_ids, mut present): (_, Bits) = (vec![0; NUMBERS], [0; _]);
        for row in &rows {
            check(&file, row)?;
            let known = std::mem::replace(&mut det_ids[row.number()], row.det_id);
            ensure!(file, known == 0, "det_id {} occurs twice", row.det_id);
            let (word, bit, _) = bit(row.det_id);
            present[word] |= 1 << bit;
        }
        let constants = Arc::new(constants(setup)?);
        Ok(Self {
            det_ids: det_ids[..].into(),
            present: Arc::new(present),
            rows: Arc::new(rows),
            constants,
        })
    }

    /// A test of whether there is no crystal with some `det_id`.
    pub fn is_unknown(&self) -> impl Fn(u32) -> bool + Copy {
        let present = &*self.present;
        #[inline(always)]
        move |det_id| {
            let (word, bit, is_foreign) = bit(det_id);
            is_foreign | (present[word] >> bit & 1 == 0)
        }
    }

    /// What is added to a crystal's times, in ns.
    pub fn time_offset(&self, crystal: &Crystal) -> f32 {
        crystal.time_calibration + self.constants[crystal.part()].time_offset
    }

    /// A table by crystal number, with zeros in the gaps.
    pub fn table<T: bytemuck::Pod>(
        &self,
        entry: impl Fn(&Crystal) -> Result<T>,
    ) -> Result<Array<T>> {
        let mut table = Array::zeros(NUMBERS);
        let entries = &mut *table;
        for row in &*self.rows {
            entries[row.number()] = entry(row)?;
        }
        Ok(table)
    }
}

fn check(file: &ConditionsFile, row: &Crystal) -> Result<()> {
    let (id, code) = (row.det_id, row.status_code());
    ensure!(file, is_well_formed(id), "det_id {id} is not one of the barrel or the endcaps");
    ensure!(
        file,
        code <= MAX_STATUS,
        "det_id {id} has status code {code}; the highest is {MAX_STATUS}"
    );
    if let Some(i) =
        row.numbers().iter().position(|value| value.is_nan() || value.abs() > LARGEST as f32)
    {
        let mut columns =
            Crystal::COLUMNS.iter().filter(|column| column.element == ElementType::F32);
        let name = columns.nth(i).expect("each number has its column").name;
        check_number(file, row.numbers()[i], || format!("`{name}` of det_id {id}"))?;
    }
    let is_negative = row.noises().into_iter().chain(row.scales()).any(|value| value < 0.0);
    ensure!(file, !is_negative, "det_id {id} has a negative noise or gain ratio");
    Ok(())
}

fn constants(setup: &mut Setup) -> Result<[Constants; 2]> {
    let (file, mut parts) = (setup.read(files::CONSTANTS)?, Cells::EMPTY);
    file.for_each_row(|row: Constants| {
        let name = || format!("subdet {}", row.subdet);
        check_number(&file, row.adc_to_gev, || format!("`adc_to_gev` of {}", name()))?;
        check_number(&file, row.time_offset, || format!("`time_offset` of {}", name()))?;
        parts.set(&file, part_of(&file, row.subdet)?, row, name)
    })?;
    parts.values(&file, |part| format!("subdet {}", part + 1))
}
