//! Both steps on every backend, against their definition in double precision.

use cessy_core::*;
use cessy_hgcal::Hgcal;
use cessy_hgcal::physics::hit::{Digi, Rechit, UncalibratedHit};
use cessy_sim::Simulated;
use cessy_testing::{batch, cpu, event_with, graph};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use std::sync::LazyLock;

const HITS: &str = "hgcal_uncalibrated_hits";
const RECHITS: &str = "hgcal_rechits";

/// The ideal conditions with a fourth wafer type in CE-E, tiles without time over threshold, and times
/// that pass through 0.
static CONDITIONS: LazyLock<String> = LazyLock::new(|| {
    let mut conditions: toml::Table = toml::from_slice(&Hgcal.ideal_conditions()[0].1).unwrap();
    for list in
        conditions["ce_e"].as_table_mut().unwrap().iter_mut().filter_map(|(_, v)| v.as_array_mut())
    {
        list.push(0.6.into());
    }
    conditions["ce_h_silicon"]["tof_delay_ns"] = 7.31.into();
    conditions["ce_h_scintillator"]["has_tot"] = false.into();
    conditions.to_string()
});

fn pipeline<R: InputRow>(conditions: &str, tables: &[&str], backend: Backend) -> Result<Pipeline> {
    let files = [("hgcal.toml".into(), conditions.into())].into();
    let mut request = Request::default().tables(tables.iter().copied());
    if tables.len() == 2 {
        request = request.product::<Table<UncalibratedHit>>().product::<Table<Rechit>>();
    }
    cessy_testing::pipeline(&graph(&[&Hgcal], &[R::TABLE], None::<&str>)?, request, files, backend)
}

fn process<R: InputRow>(events: &[Vec<R>], tables: &[&str], backend: Backend) -> Result<Output> {
    let events =
        Vec::from_iter(events.iter().zip(0..).map(|(rows, number)| event_with(number, rows)));
    pipeline::<R>(&CONDITIONS, tables, backend)?.process(batch(&events))
}

/// Amplitude, time, energy and the time's error; then the flags and the signal over the noise.
fn plain(Digi { det_id, sample }: Digi) -> ([f64; 4], u32, f64) {
    static FILE: LazyLock<toml::Table> = LazyLock::new(|| CONDITIONS.parse().unwrap());
    let number = |value: &toml::Value| {
        value.as_float().unwrap_or_else(|| value.as_integer().unwrap() as f64)
    };
    let section = &FILE[["ce_e", "ce_h_silicon", "ce_h_scintillator"][det_id as usize >> 28 & 3]];
    let is_tile = det_id >> 28 == 10;
    let get = |key: &str| {
        section.get(key).map_or(1.0, |v| number(v.get(det_id as usize >> 26 & 3).unwrap_or(v)))
    };
    let layer =
        (det_id >> if is_tile { 17 } else { 20 } & 31) + if det_id >> 28 == 8 { 0 } else { 26 };

    let (adc, tot) = (get("adc_saturation") / 1024.0, get("tot_saturation") / 4096.0);
    let (data, is_tot) = (f64::from(sample & 4095), sample >> 30 & 1 == 1 && !is_tile);
    let charge = if is_tot {
        ((get("tot_onset") / adc).floor() + 1.0) * adc + (data + 0.5) * tot
    } else {
        data * adc
    };
    let amplitude = charge / get("fc_per_mip");
    let has_time = sample >> 29 & 1 == 1;
    let time = if has_time {
        f64::from(sample >> 12 & 1023) * get("toa_lsb_ns") - get("tof_delay_ns")
    } else {
        -99.0
    };
    let per_mip =
        0.001 * number(&FILE["layer_weights_mev"][layer as usize]) / get("thickness_correction");
    let energy = amplitude * per_mip / get("charge_collection_efficiency");
    let significance = energy / (per_mip * get("noise_mip") * get("noise_fc") / get("fc_per_mip"));
    let error = if significance > 1e4 { 0.02 } else { (5.0 / significance.max(10.0)).hypot(0.02) };
    let error = if has_time && !is_tile { error } else { -1.0 };
    ([amplitude, time, energy, error], u32::from(is_tot && sample >> 31 == 0), significance)
}

fn events() -> impl Strategy<Value = Vec<Vec<Digi>>> {
    let det_id = prop_oneof![
        (0..4u32, 1..=26u32, any::<u32>())
            .prop_map(|(t, l, rest)| 8 << 28 | t << 26 | l << 20 | rest & 0x20f_ffff),
        (0..3u32, 1..=21u32, any::<u32>())
            .prop_map(|(t, l, rest)| 9 << 28 | t << 26 | l << 20 | rest & 0x20f_ffff),
        (8..=21u32, any::<u32>()).prop_map(|(l, rest)| 10 << 28 | l << 17 | rest & 0xfc1_ffff),
        // A long run of one kind.
        (0..1000u32).prop_map(|cell| 0x8050_0000 | cell),
    ];
    let sample = prop_oneof![any::<u32>(), any::<u32>().prop_map(|bits| bits & !0xf80)];
    let digis = |rows: std::collections::BTreeMap<_, _>| {
        rows.into_iter().map(|(det_id, sample)| Digi { det_id, sample }).collect()
    };
    vec(prop_oneof![Just(Vec::new()), btree_map(det_id, sample, 1..300).prop_map(digis)], 1..4)
}

proptest! {
    #![proptest_config(cessy_testing::config(24))]

    #[test]
    fn every_way_gives_the_defined_hits(digis in events()) {
        let both = process(&digis, &[HITS, RECHITS], cpu()).unwrap();
        let (hits, rechits) = both.product::<Table<UncalibratedHit>>().zip(both.product::<Table<Rechit>>()).unwrap();
        for (event, digis) in digis.iter().enumerate() {
            prop_assert_eq!(rechits.rows(event).len(), digis.len());
            for ((digi, hit), rechit) in digis.iter().zip(hits.rows(event)).zip(rechits.rows(event)) {
                let (expected, flags, significance) = plain(*digi);
                for (ours, expected) in [hit.amplitude, rechit.time, rechit.energy, rechit.time_error].into_iter().zip(expected) {
                    prop_assert!((f64::from(ours) - expected).abs() <= 1e-6 * expected.abs(), "{ours} for {expected}");
                }
                prop_assert_eq!((hit.det_id, rechit.det_id, hit.flags, hit.jitter), (digi.det_id, digi.det_id, flags, rechit.time));
                prop_assert!((f64::from(rechit.signal_over_noise_code) - significance.min(32.0) / 32.0 * 255.0).abs() < 0.5001);
            }
        }

        let hits = Vec::from_iter((0..digis.len()).map(|event| hits.rows(event).collect()));
        let table = |output: &Output, name| output.table(name).unwrap().to_arrow();
        for backend in Backend::available() {
            for name in [HITS, RECHITS] {
                prop_assert_eq!(table(&process(&digis, &[name], backend.clone()).unwrap(), name), table(&both, name));
            }
            let from_hits = process::<UncalibratedHit>(&hits, &[RECHITS], backend).unwrap();
            prop_assert_eq!(table(&from_hits, RECHITS), table(&both, RECHITS));
        }
    }
}

#[test]
fn unusable_rows_are_named() {
    let good = UncalibratedHit { det_id: 0x8010_0000, amplitude: 0.0, jitter: -99.0, flags: 0 };
    let cell = |det_id| UncalibratedHit { det_id, ..good };
    for (hit, cause) in [
        (cell(0x3200_0201), "detector 3"),
        (cell(0xb010_0000), "detector 11"),
        (cell(0x8000_0000), "layer 0 of CE-E"),
        (cell(0x81b0_0000), "layer 27 of CE-E"),
        (cell(0x9160_0000), "layer 22 of CE-H"),
        (cell(0xa02c_0000), "layer 22 of CE-H"),
        (cell(0x9c10_0000), "wafer type 3"),
        (UncalibratedHit { amplitude: -0.1, ..good }, "`amplitude` is -0.1"),
        (UncalibratedHit { amplitude: f32::NAN, ..good }, "`amplitude` is NaN"),
        (UncalibratedHit { jitter: f32::NAN, ..good }, "`jitter` is NaN"),
    ] {
        for backend in Backend::available() {
            let message = process(&[vec![good], vec![], vec![hit]], &[RECHITS], backend)
                .err()
                .unwrap()
                .to_string();
            assert!(
                message.starts_with(&format!("rows: event 2: det_id {}: ", hit.det_id))
                    && message.contains(cause),
                "{message}"
            );
        }
    }
}

#[test]
fn mistakes_in_the_conditions_are_named() {
    for (from, to, cause) in [
        ("noise_mip", "noise_mips", "unknown field `noise_mips`"),
        ("tot_onset = 55", "", "missing field `tot_onset`"),
        ("[time_error]", "[timing]", "unknown field `timing`"),
        ("0.85, ", "", "`ce_h_silicon.thickness_correction` has 2"),
        ("noise_mip = 0.1", "noise_mip = [0.1]", "noise_mip"),
        ("noise_mip = 0.1", "noise_mip = 0", "`ce_h_scintillator.noise_mip` has 0"),
        ("0.86", "nan", "`ce_h_silicon.thickness_correction` has NaN"),
        ("ce_e_layers = 26", "ce_e_layers = 3", "`layer_weights_mev` has 48 values"),
        ("adc_bits = 10", "adc_bits = 0", "`ce_e.adc_bits`"),
    ] {
        assert!(CONDITIONS.contains(from), "{from}");
        let failure = pipeline::<Digi>(&CONDITIONS.replace(from, to), &[RECHITS], cpu());
        let message = failure.err().unwrap().to_string();
        assert!(message.starts_with("hgcal.toml: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_gpu_is_not_worth_its_copies() {
    let graph = Graph::starting_at(&[Digi::TABLE], &[&Hgcal], &Parameters::default()).unwrap();
    assert!(!graph.gains_from_gpu(&Request::default().tables([RECHITS, "events"])).unwrap());
}
