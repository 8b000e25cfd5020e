//! The algorithms as their definitions state them: one channel at a time, in double precision.

use crate::fixture::{FILES, crystal};
use cessy_ecal::files::{self, *};
use cessy_ecal::physics::digi::Digi;
use cessy_ecal::physics::hit::UncalibratedHit;
use nalgebra::{DMatrix, DVector};
use std::collections::HashMap;
use std::sync::LazyLock;

static TEMPLATES: LazyLock<HashMap<(u32, i32), f64>> = LazyLock::new(|| {
    let points = FILES.rows::<TemplatePoint>(files::PULSE_SHAPES).into_iter();
    points.map(|p| ((p.pulse_shape, p.index.into()), p.value.into())).collect()
});
static COVARIANCES: LazyLock<HashMap<(u32, i32, i32), f64>> = LazyLock::new(|| {
    let entries = FILES.rows::<Covariance>(files::PULSE_COVARIANCES).into_iter();
    entries.map(|e| ((e.pulse_shape, e.row.into(), e.column.into()), e.value.into())).collect()
});
static CORRELATIONS: LazyLock<Vec<Correlation>> =
    LazyLock::new(|| FILES.rows(files::NOISE_CORRELATIONS));
static REGIONS: LazyLock<Vec<LaserRegion>> = LazyLock::new(|| FILES.rows(files::LASER_INTERVALS));

fn is_endcap(det_id: u32) -> bool {
    det_id >> 25 & 7 == 2
}

/// Each sample's gain id, count, pedestal, scale and rms.
fn decode(digi: &Digi) -> [(u16, f64, f64, f64, f64); 10] {
    let c = crystal(digi.det_id);
    digi.samples().map(|sample| {
        let (mean, scale, rms) = match sample >> 12 {
            1 => (c.pedestal_mean_g12, 1.0, c.pedestal_rms_g12),
            2 => (c.pedestal_mean_g6, c.gain12_over_6, c.pedestal_rms_g6),
            _ => (c.pedestal_mean_g1, c.gain12_over_6 * c.gain6_over_1, c.pedestal_rms_g1),
        };
        (sample >> 12, f64::from(sample & 4095), mean.into(), scale.into(), rms.into())
    })
}

/// The least |a·x - b|² with x >= 0, by trying to add and drop columns until nothing helps.
fn nnls(a: &DMatrix<f64>, b: &DVector<f64>, held: Option<usize>) -> DVector<f64> {
    let (mut x, mut free) = (DVector::zeros(10), Vec::new());
    loop {
        let gradient = a.transpose() * (b - a * &x);
        let fixed =
            (0..10).filter(|&j| !free.contains(&j) && Some(j) != held && gradient[j] > 1e-9);
        let Some(steepest) = fixed.max_by(|&i, &j| gradient[i].total_cmp(&gradient[j])) else {
            return x;
        };
        free.push(steepest);
        loop {
            let goal = a.select_columns(&free).svd(true, true).solve(b, 1e-14).unwrap();
            let pairs = || free.iter().copied().zip(goal.iter().copied());
            let step = pairs()
                .filter(|&(_, g)| g <= 0.0)
                .map(|(j, g)| x[j] / (x[j] - g))
                .fold(1.0, f64::min);
            pairs().for_each(|(j, g)| x[j] += step * (g - x[j]));
            if step == 1.0 {
                break;
            }
            free.retain(|&j| x[j] > 1e-12);
        }
    }
}

/// The ten amplitudes, the error and chi2.
pub fn multifit(digi: &Digi) -> (Vec<f64>, f64, f64) {
    let (id, samples) = (digi.det_id, decode(digi));
    let signal =
        DVector::from_iterator(10, samples.map(|(_, adc, mean, scale, _)| (adc - mean) * scale));
    let only = |amplitude| {
        (Vec::from_iter((0..10).map(|b| if b == 5 { amplitude } else { 0.0 })), 0.0, 0.0)
    };
    match samples.iter().position(|sample| sample.0 == 0) {
        Some(first) => return only(if first == 5 { 49140.0 } else { signal[5] }),
        None if !is_endcap(id) && samples.iter().any(|s| s.0 > 1) => {
            return only(signal[5] / TEMPLATES[&(id, 2)]);
        }
        None => {}
    }
    let point = |k: usize, b: usize| k as i32 + 2 - b as i32;
    let pulses =
        DMatrix::from_fn(10, 10, |k, b| *TEMPLATES.get(&(id, point(k, b))).unwrap_or(&0.0));
    let (gain, _, _, scale, rms) = samples[5];
    let key = (1 + u8::from(is_endcap(id)), [12, 6, 1][usize::from(gain) - 1]);
    let lags = Vec::from_iter(CORRELATIONS.iter().filter(|c| (c.subdet, c.gain) == key));
    let noise =
        DMatrix::from_fn(10, 10, |i, j| (scale * rms).powi(2) * lags[i.abs_diff(j)].correlation);
    let shape = |b| {
        DMatrix::from_fn(10, 10, |i, j| {
            *COVARIANCES.get(&(id, point(i, b), point(j, b))).unwrap_or(&0.0)
        })
    };
    let shapes = Vec::from_iter((0..10).map(shape));

    let (mut a, mut chi2) = (DVector::<f64>::zeros(10), 0.0);
    let mut minimise = |pinned: Option<f64>| {
        let mut rough_error = 0.0;
        for _ in 0..50 {
            a[5] = pinned.unwrap_or(a[5]);
            let covariance = (0..10).fold(noise.clone(), |sum, b| sum + &shapes[b] * a[b].powi(2));
            let whiten = covariance.cholesky().unwrap().l().try_inverse().unwrap();
            let (p, s) =
                (&whiten * &pulses, &whiten * (&signal - pulses.column(5) * pinned.unwrap_or(0.0)));
            a = nnls(&p, &s, pinned.map(|_| 5));
            rough_error = 1.0 / p.column(5).norm();
            let before = std::mem::replace(&mut chi2, (p * &a - s).norm_squared());
            if (chi2 - before).abs() < 1e-3 {
                break;
            }
        }
        (Vec::from_iter(a.iter().copied()), chi2, rough_error)
    };
    let (amplitudes, best, rough) = minimise(None);
    let mut sigma = |x: f64| (x - amplitudes[5]).abs() / (minimise(Some(x)).1 - best).sqrt();
    let upper = sigma(amplitudes[5] + rough);
    let is_clear = amplitudes[5] / upper > 0.5;
    let error =
        if is_clear { (upper + sigma((amplitudes[5] - rough).max(0.0))) / 2.0 } else { upper };
    (amplitudes, error, best)
}

fn mean(times: &[(f64, f64)]) -> Option<(f64, f64)> {
    let weight: f64 = times.iter().map(|(_, error)| error.powi(-2)).sum();
    let sum: f64 = times.iter().map(|(time, error)| time * error.powi(-2)).sum();
    (!times.is_empty()).then(|| (sum / weight, weight.powf(-0.5)))
}

/// The time of the peak and its error, of a digi that is not saturated.
pub fn time(digi: &Digi) -> Option<(f64, f64)> {
    let (samples, endcap) = (decode(digi), is_endcap(digi.det_id));
    let (alpha, beta, lead): (f64, f64, [f64; 8]) = match endcap {
        false => (
            1.138,
            1.652,
            [-2.015452, 3.130702, -12.3473, 41.88921, -82.83944, 91.01147, -50.35761, 11.05621],
        ),
        true => (
            1.89,
            1.4,
            [-2.390548, 3.553628, -17.62341, 67.67538, -133.213, 140.7432, -75.41106, 16.20277],
        ),
    };
    let [(gain_0, adc_0, .., rms), (gain_1, adc_1, ..), ..] = samples;
    let both = gain_0 == 1 && gain_1 == 1 && (adc_1 - adc_0).abs() < 3.0 * rms;
    let baseline = (gain_0 == 1).then_some(if both { (adc_0 + adc_1) / 2.0 } else { adc_0 });
    let all = samples.map(|(gain, adc, mean, scale, rms)| {
        ((adc - baseline.filter(|_| gain == 1).unwrap_or(mean)) * scale, rms * scale)
    });
    let peak_noise = all.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
    let kept = (0..10).filter(|&k| endcap || k == 9 || samples[k + 1].0 <= samples[k].0);
    let kept = Vec::from_iter(kept.map(|k| (k as f64, all[k].0, all[k].1)));

    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        kept.iter().map(|&(k, y, s)| term(k, y) / (s * s)).sum::<f64>()
    };
    let fit = |model: &dyn Fn(f64) -> f64| {
        let (overlap, norm) = (sum(&|k, y| y * model(k)), sum(&|k, _| model(k).powi(2)));
        let amplitude = if norm > 0.0 { overlap / norm } else { 0.0 };
        (amplitude, (sum(&|_, y| y * y) - amplitude * overlap) / kept.len() as f64)
    };
    let fit_at = |t: f64| {
        let shape =
            |x: f64| if 1.0 + x > 1e-6 { (1.0 + x).powf(alpha) * (-alpha * x).exp() } else { 0.0 };
        fit(&|k| shape((k - t) / (alpha * beta)))
    };
    let (mut modelled, mut neighbours) = (Vec::new(), Vec::new());
    for (&(i, yi, si), &(j, yj, sj)) in kept.iter().flat_map(|a| kept.iter().map(move |b| (a, b))) {
        let (ratio, limit) = (yi / yj, ((j - i) / beta).exp() - 0.001);
        let variance = ratio.powi(2) * ((si / yi).powi(2) + (sj / yj).powi(2))
            + (sj * (yi - yj) / yj.powi(2)).powi(2) / if both { 2.0 } else { 1.0 }
            + (0.289 / yj).powi(2);
        if !(i < j && yi > 1.0 && yj > 1.0 && variance < 1.0 && ratio > 0.001 && ratio < limit) {
            continue;
        }
        let tau =
            |r: f64| i + alpha * beta - (j - i) / (((j - i) / beta - r.ln()) / alpha).exp_m1();
        let (a, b) =
            (tau((ratio - variance.sqrt()).max(0.001)), tau((ratio + variance.sqrt()).min(limit)));
        if a + b > 0.0 {
            modelled.push(((a + b) / 2.0, (a - b).abs() / 2.0));
        }
        if j == i + 1.0 && (0.2..=1.4).contains(&ratio) {
            let value: f64 = (0..).zip(lead).map(|(n, c)| c * ratio.powi(n)).sum();
            let slope: f64 =
                (0..).zip(lead).map(|(n, c)| c * f64::from(n) * ratio.powi(n - 1)).sum();
            neighbours.push((i - value, variance.sqrt() * slope.abs()));
        }
    }
    let best = modelled.iter().map(|&(t, _)| fit_at(t).1).fold(f64::MAX, f64::min);
    modelled.retain(|&(t, _)| fit_at(t).1 < best + 1.0);
    let (t, error) = mean(&modelled).filter(|&(t, _)| fit_at(t).1 <= fit(&|_| 1.0).1)?;
    let share = (fit_at(t).0 / peak_noise / 5.0 - 1.0).clamp(0.0, 1.0);
    let (other, other_error) = mean(&neighbours).unwrap_or((t, error));
    Some((t + share * (other - t), error + share * (other_error - error)))
}

/// The time's bias in the fixture, in samples.
pub fn bias(det_id: u32, amplitude: f64) -> f64 {
    let ramp = |from: f64, to: f64| ((amplitude - from) / (to - from)).clamp(0.0, 1.0);
    let shift = if is_endcap(det_id) {
        0.5 * ramp(0.0, 50.0)
    } else {
        3.0 * ramp(20.0, 300.0) - 2.0 * ramp(0.0, 20.0)
    };
    shift / 25.0
}

/// The laser correction and the energy.
pub fn energy(hit: &UncalibratedHit, time: u64) -> (f64, f64) {
    let c = crystal(hit.det_id);
    let r = REGIONS.iter().find(|region| region.laser_region == c.laser_region).unwrap();
    let line = |times: [u64; 3], points: [f32; 3]| {
        let (a, points) = (usize::from(time >= times[1]), points.map(f64::from));
        let along =
            (i128::from(time) - i128::from(times[a])) as f64 / (times[a + 1] - times[a]) as f64;
        (points[a] + along * (points[a + 1] - points[a])) / f64::from(c.laser_reference)
    };
    let response = line([r.laser_t1, r.laser_t2, r.laser_t3], [c.laser_p1, c.laser_p2, c.laser_p3]);
    let linear =
        line([r.linear_t1, r.linear_t2, r.linear_t3], [c.linear_p1, c.linear_p2, c.linear_p3]);
    let linear = if (0.1..=2.0).contains(&linear) { linear } else { 1.0 };
    let correction = match c.laser_reference != 0.0 && response > 0.0 {
        true => 1.0 / ((response / linear).powf(c.laser_alpha.into()) * linear),
        false => 1.0,
    };
    let per_count =
        if is_endcap(hit.det_id) { 0.065 } else { 0.04 } * f64::from(c.intercalibration);
    (correction, f64::from(hit.amplitude) * per_count * correction)
}
