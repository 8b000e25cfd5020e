//! The tables that input may start at.

use super::conditions::{CrystalList, files};
use crate::physics::crystal::part;
use crate::physics::digi::{Digi, Phase2Digi, gain};
use crate::physics::hit::UncalibratedHit;
use cessy_core::{Columns, Flaw, InputRow, SimdLevel, first_flaw};

fn unknown_crystal(det_ids: &[u32], list: &CrystalList, simd: SimdLevel) -> Option<Flaw> {
    first_flaw(det_ids, simd, list.is_unknown(), |_| {
        format!("{} has no such crystal", files::CRYSTALS)
    })
}

impl InputRow for Digi {
    const TABLE: &'static str = "ecal_digis";
    const MISTAKEN_FOR: Option<(&'static str, &'static str)> =
        Some(("sample_10", Phase2Digi::TABLE));
    type Conditions = CrystalList;

    fn check(rows: &Columns<Self>, list: &CrystalList, simd: SimdLevel) -> Option<Flaw> {
        unknown_crystal(&rows.read().det_id, list, simd)
    }
}

impl InputRow for Phase2Digi {
    const TABLE: &'static str = "ecal_phase2_digis";
    type Conditions = CrystalList;

    fn check(rows: &Columns<Self>, list: &CrystalList, simd: SimdLevel) -> Option<Flaw> {
        let rows = rows.read();
        let in_endcap = || {
            first_flaw(
                &rows.det_id,
                simd,
                |id| part(id as i32) == 1,
                |_| "Phase 2 has no endcaps".into(),
            )
        };
        let bad_gain = |(k, samples): (usize, &cessy_lane::In<u16>)| {
            let id = |sample: u16| gain(i32::from(sample));
            let cause =
                |sample| format!("sample_{k} has gain id {}, which Phase 2 lacks", id(sample));
            first_flaw(samples, simd, |sample| id(sample) > 1, cause)
        };
        unknown_crystal(&rows.det_id, list, simd)
            .or_else(in_endcap)
            .or_else(|| rows.samples().iter().enumerate().find_map(bad_gain))
    }
}

impl InputRow for UncalibratedHit {
    const TABLE: &'static str = "ecal_uncalibrated_hits";
    const OPTIONAL: &'static [&'static str] = &[
        "pedestal", "oot_m5", "oot_m4", "oot_m3", "oot_m2", "oot_m1", "oot_p1", "oot_p2", "oot_p3",
        "oot_p4", "phase",
    ];
    type Conditions = CrystalList;

    fn check(rows: &Columns<Self>, list: &CrystalList, simd: SimdLevel) -> Option<Flaw> {
        let rows = rows.read();
        let not_finite = |name: &str, values: &[f32]| {
            first_flaw(
                values,
                simd,
                |value| !value.is_finite(),
                |value| format!("`{name}` is {value}"),
            )
        };
        let cause = |phase| format!("`phase` is {phase}, not 1 or 2");
        unknown_crystal(&rows.det_id, list, simd)
            .or_else(|| not_finite("amplitude", &rows.amplitude))
            .or_else(|| not_finite("jitter", &rows.jitter))
            .or_else(|| first_flaw(&rows.phase, simd, |phase| phase > 2, cause))
    }
}
