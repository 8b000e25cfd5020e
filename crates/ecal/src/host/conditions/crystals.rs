//! Which crystals there are.

use super::files::{self, Constants, Crystal};
use super::{Cells, LARGEST, check_number, part_of};
use crate::host::parameters::MAX_STATUS;
use crate::physics::crystal::{BARREL, ENDCAP, NO_CRYSTAL, PLACE_BITS, SLOTS, slot};
use cessy_core::{Array, ConditionsFile, Result, Setup, ensure, product};
use cessy_lane::{ElementType, Row};
use std::sync::Arc;

product! {
    /// The crystals, numbered from 1 in the order of their `det_id`.
    pub struct CrystalList<M> {
        /// A crystal's number for each [`slot`].
        pub numbers: Array<u32, M>,
        /// By number.
        pub det_ids: Array<u32, M>,
        /// The rows of the file, in that order.
        pub rows: Arc<Vec<Crystal>>,
        /// For the barrel and the endcaps.
        pub constants: Arc<[Constants; 2]>,
    }
}

/// Finds a crystal's number.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(&'a [u32; SLOTS]);

#[inline(always)]
fn is_ecal(det_id: u32) -> bool {
    (det_id >> PLACE_BITS == BARREL >> PLACE_BITS) | (det_id >> PLACE_BITS == ENDCAP >> PLACE_BITS)
}

impl Numbers<'_> {
    /// [`NO_CRYSTAL`] if there is none with this `det_id`.
    #[inline(always)]
    pub fn of(self, det_id: u32) -> u32 {
        let number = self.0[slot(det_id as i32) as usize];
        if is_ecal(det_id) { number } else { NO_CRYSTAL }
    }
}

impl CrystalList {
    pub fn load(setup: &mut Setup) -> Result<Self> {
        let file = setup.read(files::CRYSTALS)?;
        let mut rows = file.rows::<Crystal>()?;
        ensure!(file, !rows.is_empty(), "it lists no crystal");
        rows.sort_by_key(|row| row.det_id);
        let (mut numbers, mut det_ids) = (Array::<u32>::zeros(SLOTS), Array::zeros(rows.len() + 1));
        let (by_slot, by_number) = (&mut *numbers, &mut *det_ids);
        for (row, number) in rows.iter().zip(1..) {
            check(&file, row)?;
            let known = std::mem::replace(&mut by_slot[slot(row.det_id as i32) as usize], number);
            ensure!(file, known == NO_CRYSTAL, "det_id {} occurs twice", row.det_id);
            by_number[number as usize] = row.det_id;
        }
        Ok(Self { numbers, det_ids, rows: Arc::new(rows), constants: Arc::new(constants(setup)?) })
    }

    pub fn numbers(&self) -> Numbers<'_> {
        Numbers(self.numbers.as_array().expect("there is one for each slot"))
    }

    /// What is added to a crystal's times, in ns.
    pub fn time_offset(&self, crystal: &Crystal) -> f32 {
        crystal.time_calibration + self.constants[crystal.part()].time_offset
    }

    /// A table by crystal number, with zeros for [`NO_CRYSTAL`].
    pub fn table<T: bytemuck::Pod>(
        &self,
        entry: impl Fn(&Crystal) -> Result<T>,
    ) -> Result<Array<T>> {
        let mut table = Array::zeros(self.det_ids.len());
        for (place, row) in table[1..].iter_mut().zip(&*self.rows) {
            *place = entry(row)?;
        }
        Ok(table)
    }
}

fn check(file: &ConditionsFile, row: &Crystal) -> Result<()> {
    let (id, code) = (row.det_id, row.status_code());
    ensure!(file, is_ecal(id), "det_id {id} is not one of the barrel or the endcaps");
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
