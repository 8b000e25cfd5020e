//! The tables that input may start at.

use super::conditions::{HgcalConditions, file};
use crate::physics::cell::{CE_E, CE_H_SCINTILLATOR, Cell};
use crate::physics::hit::{Digi, UncalibratedHit};
use cessy_core::{Columns, Flaw, InputRow, SimdLevel, first_flaw};

/// A million times what saturates a cell.
const LARGEST_AMPLITUDE: f32 = 1e10;

fn unknown_cell(det_ids: &[u32], conditions: &HgcalConditions, simd: SimdLevel) -> Option<Flaw> {
    let extent = *conditions.extent;
    first_flaw(
        det_ids,
        simd,
        move |det_id| !extent.covers(Cell::of(det_id as i32)),
        |det_id| {
            let Cell { section, sensor, layer } = Cell::of(det_id as i32);
            let ((layers, types), name) =
                (extent.of(section), if section == CE_E { "CE-E" } else { "CE-H" });
            match section {
                CE_E..=CE_H_SCINTILLATOR if sensor >= types => {
                    format!(
                        "it has wafer type {sensor}, and {} has types 0 to {} in {name}",
                        file::NAME,
                        types - 1
                    )
                }
                CE_E..=CE_H_SCINTILLATOR => {
                    format!(
                        "it is in layer {layer} of {name}, and `ce_e_layers` and `layer_weights_mev` in {} give it layers 1 to {layers}",
                        file::NAME
                    )
                }
                _ => format!(
                    "it is of detector {section}, and the HGCal is {CE_E} to {CE_H_SCINTILLATOR}"
                ),
            }
        },
    )
}

impl InputRow for Digi {
    const TABLE: &'static str = "hgcal_digis";
    type Conditions = HgcalConditions;

    fn check(rows: &Columns<Self>, conditions: &HgcalConditions, simd: SimdLevel) -> Option<Flaw> {
        unknown_cell(&rows.read().det_id, conditions, simd)
    }
}

impl InputRow for UncalibratedHit {
    const TABLE: &'static str = "hgcal_uncalibrated_hits";
    type Conditions = HgcalConditions;

    fn check(rows: &Columns<Self>, conditions: &HgcalConditions, simd: SimdLevel) -> Option<Flaw> {
        let rows = rows.read();
        let is_impossible = |amplitude: f32| !(0.0..=LARGEST_AMPLITUDE).contains(&amplitude);
        let cause = |amplitude| {
            format!("`amplitude` is {amplitude}, not between 0 and {LARGEST_AMPLITUDE:e}")
        };
        unknown_cell(&rows.det_id, conditions, simd)
            .or_else(|| first_flaw(&rows.amplitude, simd, is_impossible, cause))
            .or_else(|| {
                first_flaw(
                    &rows.jitter,
                    simd,
                    |time| !time.is_finite(),
                    |time| format!("`jitter` is {time}"),
                )
            })
    }
}
