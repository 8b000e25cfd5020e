//! The conditions files, checked and compiled into the tables that the loops want. Each step loads
//! only its own.

mod cabling;
mod calibration;
mod crystals;
pub mod files;
mod pulses;

pub(super) use cabling::Cabling;
pub(super) use calibration::Calibrations;
pub(super) use crystals::CrystalList;
pub(super) use pulses::{FitConditions, Weights};

use cessy_core::{ConditionsFile, Result, ensure};

/// Larger constants could overflow a formula, and no real one comes near.
const LARGEST: f64 = 1e6;

/// Fails unless `value` is a number of a sane size. `what` says where it stands.
fn check_number(
    file: &ConditionsFile,
    value: impl Into<f64>,
    what: impl FnOnce() -> String,
) -> Result<()> {
    let value = value.into();
    ensure!(
        file,
        value.abs() <= LARGEST,
        "{} is {value}, not between -{LARGEST} and {LARGEST}",
        what()
    );
    Ok(())
}

/// 0 for the barrel and 1 for the endcaps, which the files call 1 and 2.
fn part_of(file: &ConditionsFile, subdet: u8) -> Result<usize> {
    ensure!(file, matches!(subdet, 1 | 2), "subdet {subdet} is neither 1 nor 2");
    Ok(usize::from(subdet) - 1)
}

/// `N` values, each of which a file must give exactly once.
#[derive(Clone)]
struct Cells<T, const N: usize>([Option<T>; N]);

impl<T: Copy, const N: usize> Cells<T, N> {
    const EMPTY: Self = Self([None; N]);

    fn set(
        &mut self,
        file: &ConditionsFile,
        index: usize,
        value: T,
        name: impl Fn() -> String,
    ) -> Result<()> {
        let cell = self
            .0
            .get_mut(index)
            .ok_or_else(|| file.error(format!("{} is out of range", name())))?;
        ensure!(file, cell.replace(value).is_none(), "{} occurs twice", name());
        Ok(())
    }

    fn values(&self, file: &ConditionsFile, name: impl Fn(usize) -> String) -> Result<[T; N]> {
        match self.0.iter().position(Option::is_none) {
            Some(index) => Err(file.error(format!("{} is missing", name(index)))),
            None => Ok(self.0.map(|cell| cell.expect("none is missing"))),
        }
    }
}
