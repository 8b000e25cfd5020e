//! Unusable conditions and parameters.

use crate::fixture::{FILES, Files};
use cessy_core::{Backend, Request, SimdLevel};
use cessy_ecal::files::*;
use cessy_lane::Row;

fn failure(files: &Files, given: &[&'static str], settings: &[&str]) -> Option<String> {
    let (request, cpu) =
        (Request::default().tables(["ecal_rechits"]), Backend::Cpu(SimdLevel::best()));
    files.pipeline(given, request, settings, cpu).err().map(|error| error.to_string())
}

#[track_caller]
fn refuses<R: Row>(file: &str, edit: impl FnOnce(&mut Vec<R>), cause: &str) {
    let given = if file == PHASE2_WEIGHTS { &["ecal_phase2_digis"][..] } else { &[] };
    let message = failure(&FILES.clone().edited(file, edit), given, &[]).unwrap();
    assert!(message.contains(cause) && message.contains(".parquet: "), "{message}");
}

#[test]
fn each_flaw_is_named() {
    refuses::<Crystal>(CRYSTALS, |rows| rows.clear(), "no crystal");
    refuses::<Crystal>(CRYSTALS, |rows| rows[1] = rows[0], "occurs twice");
    refuses::<Crystal>(
        CRYSTALS,
        |rows| rows[0].det_id |= 511,
        "not one of the barrel or the endcaps",
    );
    refuses::<Crystal>(CRYSTALS, |rows| rows[0].status = 16, "status code 16");
    refuses::<Crystal>(CRYSTALS, |rows| rows[0].laser_p2 = f32::NAN, "`laser_p2` of det_id");
    refuses::<Crystal>(CRYSTALS, |rows| rows[0].pedestal_rms_g6 = -1.0, "negative");
    refuses::<Crystal>(
        CRYSTALS,
        |rows| rows[0].pulse_shape = 5,
        "index 0 of pulse_shape 5 is missing",
    );
    refuses::<Crystal>(CRYSTALS, |rows| rows[0].laser_region = 200, "laser_region 200");
    refuses::<Constants>(CONSTANTS, |rows| rows.truncate(1), "subdet 2 is missing");
    refuses::<Constants>(CONSTANTS, |rows| rows[0].subdet = 0, "neither 1 nor 2");
    refuses::<LaserRegion>(LASER_INTERVALS, |rows| rows.push(rows[0]), "occurs twice");
    refuses::<TemplatePoint>(PULSE_SHAPES, |rows| rows[0].index = 12, "out of range");
    refuses::<TemplatePoint>(
        PULSE_SHAPES,
        |rows| rows.iter_mut().for_each(|r| r.value = 0.0),
        "no peak",
    );
    refuses::<Covariance>(
        PULSE_COVARIANCES,
        |rows| rows.retain(|r| r.row <= r.column),
        "row 1, column 0",
    );
    refuses::<Correlation>(
        NOISE_CORRELATIONS,
        |rows| rows[3].correlation = -0.9,
        "not positive definite",
    );
    refuses::<BiasKnot>(TIME_BIAS, |rows| rows.push(rows[0]), "occurs twice");
    refuses::<Weight>(PHASE2_WEIGHTS, |rows| rows.truncate(15), "sample 15 is missing");
    refuses::<Cable>(ELECTRONICS_MAP, |rows| rows[0].tower = 69, "out of range");
    refuses::<Cable>(ELECTRONICS_MAP, |rows| rows[0].det_id = 1, "det_id 1 is not in");
    refuses::<Cable>(ELECTRONICS_MAP, |rows| rows[1].det_id = rows[0].det_id, "occurs twice");
    refuses::<Cable>(ELECTRONICS_MAP, |rows| rows[1].xtal = rows[0].xtal, "occurs twice");
    for setting in ["ecal.excluded_status=[16]", "ecal.laser_min_barrel=4", "ecal.phase=3"] {
        assert!(failure(&FILES, &[], &[setting]).unwrap().contains("not between"));
    }
}

#[test]
fn the_fit_is_worth_a_gpu() {
    let graph = cessy_core::Graph::of_systems(&[&cessy_ecal::Ecal], &Default::default()).unwrap();
    assert!(graph.gains_from_gpu(&Request::default().tables(["ecal_rechits"])).unwrap());
}

#[test]
fn a_step_needs_only_its_own_files() {
    let mut files = FILES.clone();
    files.0.retain(|name, _| [CRYSTALS, CONSTANTS, LASER_INTERVALS].contains(&name.as_str()));
    assert_eq!(failure(&files, &["ecal_uncalibrated_hits"], &[]), None);
    assert!(failure(&files, &["ecal_digis"], &[]).unwrap().contains("is missing"));
}
