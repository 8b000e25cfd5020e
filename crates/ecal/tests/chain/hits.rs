//! Digis to hits, against the plain algorithms.

use crate::fixture::*;
use crate::plain;
use cessy_core::{InputRow, Request, Table, rows_to_arrow};
use cessy_ecal::files::{self, Crystal, Weight};
use cessy_ecal::physics::digi::{Digi, Phase2Digi};
use cessy_ecal::physics::hit::UncalibratedHit;
use cessy_ecal::physics::rechit::Rechit;
use cessy_sim::{event_rng, gaussian};
use rand::RngExt;
use std::array::from_fn;

fn pipelines<R: InputRow>(files: &Files, settings: &[&str]) -> Pipelines {
    let request = Request::default().tables(["ecal_uncalibrated_hits", "ecal_rechits"]);
    files.on_every_backend(
        &[R::TABLE],
        request.product::<Table<UncalibratedHit>>().product::<Table<Rechit>>(),
        settings,
    )
}

/// A digi for each crystal: noise, a pulse of any size up to saturation, and often another crossing's.
fn pulses(seed: u32) -> Vec<Digi> {
    let rng = &mut event_rng(1, seed, "pulses");
    let shape = |delay: f64| (1.0 + delay / 2.2).max(0.0).powf(1.5) * (-1.5 * delay / 2.2).exp();
    let digi = |crystal: &Crystal| {
        let height = (rng.random_range(0.0..1.0f64).powi(4) * 11.5).exp();
        let (peak, other) = (5.0 + 0.05 * gaussian(rng), f64::from(rng.random_range(0..14)));
        let other_height = rng.random_range(0.0..4.0f64).exp();
        let samples = from_fn(|k| {
            let value = height * shape(k as f64 - peak)
                + other_height * shape(k as f64 - other)
                + 2.0 * gaussian(rng);
            let mut counts = (1..).zip([1.0, 1.95, 10.6].map(|scale| 200.0 + value / scale));
            counts
                .find(|&(_, count)| count < 4095.0)
                .map_or(4095, |(id, count)| id << 12 | count as u16)
        });
        Digi::new(crystal.det_id, samples)
    };
    CRYSTALS.iter().map(digi).collect()
}

fn amplitudes(h: &UncalibratedHit) -> [f64; 10] {
    [
        h.oot_m5,
        h.oot_m4,
        h.oot_m3,
        h.oot_m2,
        h.oot_m1,
        h.amplitude,
        h.oot_p1,
        h.oot_p2,
        h.oot_p3,
        h.oot_p4,
    ]
    .map(f64::from)
}

fn is_near(ours: impl Into<f64>, plain: f64, tolerance: f64) -> bool {
    let ours = ours.into();
    (ours - plain).abs() <= tolerance || ours.is_nan() && plain.is_nan()
}

#[test]
fn fit_and_time_agree_with_their_definitions() {
    let digis = Vec::from_iter((0..6).map(pulses));
    let output = pipelines::<Digi>(&FILES, &[])
        .process(&Vec::from_iter(digis.iter().map(|d| event(Some(0), d))));
    let (mut misses, mut flags) = (Vec::new(), 0);
    let hits = (0..digis.len()).flat_map(|event| rows::<UncalibratedHit>(&output, event));
    for (digi, hit) in digis.iter().flatten().zip(hits) {
        let (expected, error, chi2) = plain::multifit(digi);
        let (ours, total) = (amplitudes(&hit), expected.iter().sum::<f64>());
        let time = plain::time(digi);
        let jitter =
            time.map_or(0.0, |(peak, _)| peak - 5.0) + plain::bias(digi.det_id, expected[5]);
        let constant = if digi.det_id >> 26 & 1 == 1 { 1.0 } else { 0.6 };
        let time_error = time.map_or(5.0, |(_, error)| (25.0 * error).hypot(constant)).min(5.0);
        let coded = f64::from(
            match hit.aux & 31 {
                0 => 32,
                mantissa => mantissa,
            } << (hit.aux >> 5),
        ) * 1.26008e-3;
        let is_saturated = digi.samples().iter().any(|sample| sample >> 12 == 0);
        let agrees = is_near(ours[5], expected[5], 0.02 + 1e-4 * expected[5])
            && (0..10).all(|b| is_near(ours[b], expected[b], 0.2 + 1e-3 * total))
            && is_near(hit.chi2, chi2, 0.01 + 1e-3 * chi2)
            && is_near(hit.amplitude_error, error, 0.05 * error)
            && is_near(hit.jitter, if is_saturated { 0.0 } else { jitter }, 1e-3)
            // A mantissa of 32 spills into the exponent.
            && (is_saturated || hit.aux & 31 == 0 || is_near(coded, time_error, 0.04 * time_error));
        misses.extend((!agrees).then_some((hit, expected, error, chi2, time)));
        assert_eq!(hit.flags & 2 != 0, is_saturated);
        flags |= hit.flags;
    }
    // Thresholds inside both algorithms make rare jumps unavoidable.
    assert!(misses.len() <= digis.concat().len() / 200, "{misses:?}");
    assert_eq!(flags, 0b11_0110, "every kind of pulse occurs");
}

#[test]
fn a_channel_does_not_depend_on_its_neighbours_even_with_absurd_samples() {
    let (pipelines, rng) = (pipelines::<Digi>(&FILES, &[]), &mut event_rng(1, 0, "absurd"));
    let mut digis = pulses(9);
    for (i, digi) in digis.iter_mut().enumerate().step_by(3) {
        let flat = 1 << 12 | [0, 200, 4095][i % 9 / 3];
        *digi = Digi::new(
            digi.det_id,
            from_fn(|_| match i % 4 {
                0 => rng.random(),
                1 => rng.random_range(1 << 12..1 << 14),
                2 => rng.random_range(1 << 12..1 << 13),
                _ => flat,
            }),
        );
    }
    let together = pipelines.process(&[event(Some(0), &digis)]);
    // Among these are an empty event and one with only endcap hits.
    let mut parts = vec![&[][..]];
    parts.extend(
        digis.chunk_by(|a, b| a.det_id >> 26 == b.det_id >> 26).flat_map(|part| part.chunks(37)),
    );
    let mut hits = Vec::new();
    for part in parts {
        hits.extend(rows::<UncalibratedHit>(&pipelines.process(&[event(Some(0), part)]), 0));
    }
    assert_eq!(rows_to_arrow(hits), rows_to_arrow(rows::<UncalibratedHit>(&together, 0)));
}

#[test]
fn error_and_time_switch_off_and_change_nothing_else() {
    let events = [event(Some(0), &pulses(1))];
    let hits = |settings| {
        rows::<UncalibratedHit>(&pipelines::<Digi>(&FILES, settings).process(&events), 0)
    };
    let bare = |hit: UncalibratedHit| UncalibratedHit {
        amplitude_error: 0.0,
        jitter: 0.0,
        aux: 0,
        flags: hit.flags & !4,
        ..hit
    };
    let expected = Vec::from_iter(hits(&[]).into_iter().map(bare));
    assert_eq!(hits(&["ecal.amplitude_error=false", "ecal.timing=false"]), expected);
}

#[test]
fn a_channel_without_noise_gets_zeros() {
    let files = FILES
        .clone()
        .edited(files::CRYSTALS, |rows: &mut Vec<Crystal>| rows[0].pedestal_rms_g12 = 0.0);
    let digi = Digi::new(
        CRYSTALS[0].det_id,
        [200, 200, 200, 200, 260, 280, 270, 250, 240, 220].map(|adc| 1 << 12 | adc),
    );
    let hit = rows::<UncalibratedHit>(
        &pipelines::<Digi>(&files, &[]).process(&[event(Some(0), &[digi])]),
        0,
    )[0];
    assert_eq!(
        (hit.amplitude, hit.amplitude_error, hit.chi2, hit.jitter, hit.aux),
        (0.0, 0.0, 0.0, 0.0, 255)
    );
}

fn some_hits() -> Vec<UncalibratedHit> {
    rows(&pipelines::<Digi>(&FILES, &[]).process(&[event(Some(0), &pulses(2))]), 0)
}

#[test]
fn rechits_follow_each_events_own_time() {
    let (hits, times) = (some_hits(), [-2000, 0, 1234, 3600, 3900, 7200, 9000].map(time));
    let settings =
        ["ecal.excluded_status=[2, 9]", "ecal.laser_max_barrel=2", "ecal.laser_min_endcap=1.1"];
    let events = times.map(|time| event(Some(time), &hits));
    let output = pipelines::<UncalibratedHit>(&FILES, &settings).process(&events);
    for (event, time) in times.into_iter().enumerate() {
        for (hit, rechit) in hits.iter().zip(rows::<Rechit>(&output, event)) {
            let (crystal, (correction, energy)) = (crystal(hit.det_id), plain::energy(hit, time));
            if [2, 9].contains(&(crystal.status & 31)) {
                assert_eq!(
                    rechit,
                    Rechit { det_id: hit.det_id, energy: -1.0, time: 0.0, flag_bits: 0, extra: 0 }
                );
                continue;
            }
            assert!(is_near(rechit.energy, energy, 1e-5 * energy.abs()), "{rechit:?} {energy}");
            assert!(is_near(
                rechit.time,
                f64::from(25.0 * hit.jitter + crystal.time_calibration),
                1e-4
            ));
            let limits = if hit.det_id >> 26 & 1 == 0 { 0.5..=2.0 } else { 1.1..=8.0 };
            let moved: u32 = (0..)
                .zip([1, 6, 2, 7, 16, 17])
                .map(|(from, to)| (hit.flags >> from & 1) << to)
                .sum();
            assert_eq!(
                rechit.flag_bits,
                moved
                    | u32::from(hit.flags & 15 == 0)
                    | u32::from(!limits.contains(&correction)) << 5
            );
            assert_eq!(
                (rechit.extra >> 24, rechit.extra & 255),
                (hit.aux, (hit.chi2.min(64.0) / 64.0 * 127.0).round() as u32)
            );
            let error =
                plain::energy(&UncalibratedHit { amplitude: hit.amplitude_error, ..*hit }, time).1;
            let coded = f64::from(rechit.extra >> 8 & 1023)
                * 10f64.powi((rechit.extra >> 18 & 7) as i32 - 5);
            assert!(
                is_near(coded, if error > 1e-3 { error } else { 0.0 }, 0.006 * coded),
                "{coded} {error}"
            );
        }
    }
}

#[test]
fn phase2_sums_round_as_cmssw_does_and_keep_their_sample_period() {
    let rng = &mut event_rng(1, 0, "phase 2");
    let files = FILES.clone().edited(files::PHASE2_WEIGHTS, |rows: &mut Vec<Weight>| {
        rows.iter_mut().for_each(|row| row.time_weight = gaussian(rng));
    });
    let barrel = CRYSTALS.iter().filter(|crystal| crystal.det_id >> 26 & 1 == 0);
    let samples = Vec::from_iter(
        barrel.map(|crystal| (crystal.det_id, from_fn(|_| rng.random_range(0..4500)))),
    );
    let digis =
        Vec::from_iter(samples.iter().map(|&(det_id, samples)| Phase2Digi::new(det_id, samples)));
    let output =
        pipelines::<Phase2Digi>(&files, &[]).process(&[(); 3].map(|()| event(Some(0), &digis)));
    let (hits, weights) =
        (rows::<UncalibratedHit>(&output, 2), files.rows::<Weight>(files::PHASE2_WEIGHTS));
    for ((_, samples), hit) in samples.iter().zip(&hits) {
        let values = samples
            .map(|sample| f64::from(if sample < 4096 { 10 * sample } else { sample - 4096 }));
        let sum = |weight: fn(&Weight) -> f64| {
            values
                .iter()
                .zip(&weights)
                .fold(0f32, |sum, (v, w)| (f64::from(sum) + v * weight(w)) as f32)
        };
        assert_eq!(
            (hit.amplitude, hit.jitter),
            (sum(|w| w.amplitude_weight), sum(|w| w.time_weight))
        );
        assert_eq!(
            (hit.flags, hit.amplitude_error, hit.aux),
            (if samples.iter().any(|&s| s >= 4096) { 32 } else { 0 }, 1.0, 0)
        );
    }
    let expected = rows::<Rechit>(&output, 2);
    assert_eq!(expected[1].time, hits[1].jitter.mul_add(6.25, CRYSTALS[1].time_calibration));
    let again = |hits: &[_], settings| {
        rows::<Rechit>(
            &pipelines::<UncalibratedHit>(&files, settings).process(&[event(Some(0), hits)]),
            0,
        )
    };
    assert_eq!(again(&hits, &[]), expected);
    let unmarked = Vec::from_iter(hits.iter().map(|&hit| UncalibratedHit { phase: 0, ..hit }));
    assert_eq!(again(&unmarked, &["ecal.phase=2"]), expected);
}

#[test]
fn unusable_rows_are_named() {
    fn refuses<R: InputRow>(time: Option<u64>, row: R, cause: &str) {
        for pipeline in pipelines::<R>(&FILES, &[]).0 {
            let error = pipeline
                .process(batch(&[event::<R>(None, &[]), event(time, &[row])]))
                .err()
                .unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
    let (barrel, endcap, hit) =
        (CRYSTALS[0].det_id, CRYSTALS[CRYSTALS.len() - 1].det_id, some_hits()[0]);
    for det_id in [
        0,
        7,
        barrel - 1,
        barrel + 100,
        barrel ^ 1 << 20,
        barrel ^ 1 << 31,
        endcap | 1 << 16,
        u32::MAX,
    ] {
        refuses(
            Some(0),
            Digi::new(det_id, [0; 10]),
            &format!("det_id {det_id}: ecal_crystals.parquet has no"),
        );
    }
    refuses(None, hit, "event 1: ecal_rechits need the event's time");
    refuses(Some(0), Phase2Digi::new(endcap, [0; 16]), "no endcaps");
    refuses(
        Some(0),
        Phase2Digi::new(barrel, from_fn(|k| 1000 * k as u16)),
        "sample_9 has gain id 2",
    );
    refuses(Some(0), UncalibratedHit { amplitude: f32::NAN, ..hit }, "`amplitude` is NaN");
    refuses(Some(0), UncalibratedHit { jitter: f32::INFINITY, ..hit }, "`jitter` is inf");
    refuses(Some(0), UncalibratedHit { phase: 3, ..hit }, "`phase` is 3");
}
