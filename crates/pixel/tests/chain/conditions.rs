//! Conditions and parameters.

use crate::fixture::*;
use crate::plain::{GAIN_CODES, GAIN_SCALE};
use cessy_core::{Backend, RawEvent};
use cessy_pixel::Hits;
use cessy_pixel::simulation::RawPixel;
use proptest::prelude::*;
use proptest::sample::select;

/// One pixel in layer 1, then one in layer 2.
fn two_pixels() -> [RawEvent; 1] {
    let pixel = |module| PACKER.word(RawPixel { module, row: 9, col: 9, adc: 100 }).unwrap();
    [PACKER.event(1, [0, 96].map(pixel))]
}

fn charges(files: &Files, settings: &[&str]) -> Vec<u32> {
    let result = reconstruct(&pipeline(files, settings, cpu()).unwrap(), &two_pixels()).remove(0);
    result.hits.iter().map(|hit| hit.charge).collect()
}

fn refusal(files: &Files, settings: &[&str]) -> String {
    pipeline(files, settings, cpu()).err().expect("it is refused").to_string()
}

#[test]
fn gains_that_hold_the_conversion_are_not_converted_again() {
    let mut converted = FILES.clone();
    put(&mut converted, "gain.bin", GAIN_SCALE + 12, 470f32);
    put(&mut converted, "gain.bin", GAIN_SCALE + 20, 470f32 / 253.0);
    let (run2, run3) = (charges(&FILES, &[]), charges(&converted, &[]));
    assert!((run2[1] + 60).abs_diff(run3[1]) <= 1, "{run2:?} and {run3:?}");
    assert_eq!(charges(&converted, &["pixel.charge_conversion=run2"]), [65_535; 2]);
    assert_eq!(charges(&FILES, &["pixel.charge_conversion=run3"]), []);

    let provenance = pipeline(&converted, &[], cpu()).unwrap().provenance().clone();
    assert!(provenance.notes[0].contains("run3"));
    assert_eq!(provenance.parameters["pixel"]["charge_conversion"].as_str(), Some("run3"));
}

#[test]
fn a_cluster_must_exceed_its_cut() {
    let [inner, outer] = charges(&FILES, &[])[..] else { panic!("two hits") };
    for backend in Backend::available() {
        let cuts =
            [format!("pixel.charge_cut_layer1={}", inner - 1), format!("pixel.charge_cut={outer}")];
        let pipeline = pipeline(&FILES, &[&cuts[0], &cuts[1]], backend).unwrap();
        let digis = reconstruct(&pipeline, &two_pixels()).remove(0).digis;
        assert_eq!([digis[0].cluster, digis[1].cluster], [0, -1]);
    }
}

#[test]
fn bad_parameters_are_named() {
    for (setting, expected) in [
        ("pixel.charge_cutt=1", "charge_cutt"),
        ("pixel.charge_cut=-1", "charge_cut"),
        ("pixel.vcal_gain=nan", "pixel.vcal_gain"),
        ("pixel.charge_conversion=run4", "run4"),
        ("pixle.charge_cut=1", "pixle"),
        ("charge_cut", "system.key=value"),
    ] {
        let message = refusal(&FILES, &[setting]);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_mean_geometry_is_relative_to_the_beam_spot() {
    let stored: Vec<f32> = FILES["cpefast.bin"][20 + 112 * 1856..][..890 * 4]
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect();
    for pipeline in &*PIPELINES {
        let mean =
            process(pipeline, &[RawEvent::default()]).product::<Hits>().unwrap().mean_geometry[0];
        let [z, x, y, _, min_z, max_z] = [0, 1, 2, 3, 4, 5].map(|k| stored[148 * k + 20]);
        let (x, y) = (x - BEAM_SPOT[0], y - BEAM_SPOT[1]);
        assert_eq!(
            [mean.ladder_x[20], mean.ladder_y[20], mean.ladder_r[20]],
            [x, y, (x * x + y * y).sqrt()]
        );
        let along_z =
            [mean.ladder_z[20], mean.ladder_min_z[20], mean.ladder_max_z[20], mean.first_disc_z[1]];
        assert_eq!(along_z, [z, min_z, max_z, stored[889]].map(|z| z - BEAM_SPOT[2]));
    }
}

#[test]
fn a_missing_short_or_long_file_is_named() {
    for (name, bytes) in &*FILES {
        let mut files = FILES.clone();
        files.remove(name);
        assert!(refusal(&files, &[]).contains(&format!("{name} is missing")));
        for len in [0, bytes.len() / 2, bytes.len() - 1, bytes.len() + 1] {
            files.insert(name.clone(), bytes.iter().copied().chain([0]).take(len).collect());
            let cause = if len < bytes.len() { "too short" } else { "too long" };
            assert!(refusal(&files, &[]).starts_with(&format!("{name}: {cause}")));
        }
    }
}

#[test]
fn an_inconsistent_file_is_named_with_the_cause() {
    let (cable, nan) = (|column: usize| 4 * (column * 57_600 + 1), f32::NAN.to_bits());
    for (name, offset, value, cause) in [
        ("fedIds.bin", 0, u32::MAX, "too short"),
        ("fedIds.bin", 4, 99, "outside the pixel range"),
        ("fedIds.bin", 4, 1200, "listed twice"),
        ("cablingMap.bin", cable(1), 7, "the slot of FED 1200, link 1, roc 1"),
        ("cablingMap.bin", cable(3), 5, "det_id 5, but cpefast.bin"),
        ("cablingMap.bin", cable(4), 16, "does not exist"),
        ("cablingMap.bin", cable(4), 1, "cabled twice"),
        ("cablingMap.bin", cable(5), 1856, "does not exist"),
        ("gain.bin", 8 + 8, 0, "0 columns"),
        ("gain.bin", GAIN_SCALE + 20, nan, "gains cannot run"),
        ("gain.bin", GAIN_SCALE + 12, 470f32.to_bits(), "gains cannot run from 0 to 470"),
        ("gain.bin", GAIN_SCALE + 32, 70_000, "are not bytes"),
        ("cpefast.bin", 20 + 80, 0, "not a rotation"),
        ("gain.bin", GAIN_SCALE + 24, 0, "0 rows per block"),
        ("gain.bin", GAIN_CODES - 4, 16, "too long"),
        ("cpefast.bin", 8, 0, "pitches"),
        ("cpefast.bin", 16, 1440, "1440 modules"),
        ("cpefast.bin", 20, 0, "wrong layer"),
        ("cpefast.bin", 20 + 12, nan, "module 0 has a value"),
        ("cpefast.bin", 20 + 36, 0, "passes through the origin"),
        ("cpefast.bin", 20 + 112 * 1856 + 3564, 95, "layers start"),
        ("beamspot.bin", 8, nan, "not a position"),
    ] {
        let mut files = FILES.clone();
        put(&mut files, name, offset, value);
        let message = refusal(&files, &[]);
        assert!(message.starts_with(name) && message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(cessy_testing::config(60))]

    #[test]
    fn damaged_conditions_are_refused_or_give_finite_hits(
        (name, start) in select(&[("cpefast.bin", 0), ("gain.bin", 0), ("gain.bin", GAIN_SCALE), ("cablingMap.bin", 20 * 57_600)][..]),
        word in 0..33usize,
        value in prop_oneof![any::<u32>(), 0..2000u32],
    ) {
        let mut files = FILES.clone();
        put(&mut files, name, start + 4 * word, value);
        match pipeline(&files, &[], cpu()) {
            Err(error) => prop_assert!(error.to_string().contains(name)),
            Ok(pipeline) => {
                let hits = reconstruct(&pipeline, &two_pixels()).remove(0).hits;
                prop_assert!(hits.iter().all(|hit| (hit.r + hit.z + hit.x_local_var).is_finite()));
            }
        }
    }
}
