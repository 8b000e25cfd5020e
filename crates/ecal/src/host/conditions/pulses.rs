//! What turns samples into amplitudes and times.

use super::files::{self, BiasKnot, Correlation, Covariance, TemplatePoint, Weight};
use super::{Cells, CrystalList, check_number, part_of};
use crate::physics::crystal::{ByGain, Electronics};
use crate::physics::digi::{PERIOD, PHASE2_SAMPLES, SAMPLES};
use crate::physics::multifit::{self, SHAPE_LEN, TEMPLATE_PEAK, TEMPLATE_POINTS};
use cessy_core::{Array, Result, Setup, ensure, host_product, product};
use cessy_lane::Record;

product! {
    /// The conditions of the multifit and the time.
    pub struct FitConditions<M> {
        /// [`Electronics`] by crystal.
        pub electronics: Array<Record<16>, M>,
        /// Each [`multifit::shape`] that a crystal has.
        pub shapes: Array<Record<SHAPE_LEN>, M>,
        /// By part, then for the gain ids 0 to 3.
        pub correlations: Array<Record<16>, M>,
        /// See [`TimeBias`](crate::physics::hit::TimeBias). Empty if times are not wanted.
        pub bias_amplitudes: Array<f32, M>,
        pub bias_shifts: Array<f32, M>,
        pub bias_slopes: Array<f32, M>,
    }
}

impl FitConditions {
    pub fn load(setup: &mut Setup, list: &CrystalList, timing: bool) -> Result<Self> {
        let mut shape_ids = Vec::from_iter(list.rows.iter().map(|row| row.pulse_shape));
        shape_ids.sort_unstable();
        shape_ids.dedup();
        let electronics = list.table(|row| {
            let (noises, scales) = (row.noises(), row.scales());
            let electronics = Electronics {
                pedestal: ByGain(row.pedestals()),
                noise: ByGain(std::array::from_fn(|gain| noises[gain] * scales[gain])),
                scale: ByGain(scales),
                time_offset: list.time_offset(row),
                shape: shape_ids.partition_point(|&id| id < row.pulse_shape) as f32,
            };
            Ok(electronics.to_record())
        })?;
        let [bias_amplitudes, bias_shifts, bias_slopes] =
            if timing { time_bias(setup)? } else { Default::default() }
                .map(|values| values[..].into());
        let (shapes, correlations) = (shapes(setup, &shape_ids)?, correlations(setup)?);
        Ok(Self { electronics, shapes, correlations, bias_amplitudes, bias_shifts, bias_slopes })
    }
}

/// Finds a shape among `ids`. Rows mostly come shape by shape, so it remembers the last.
fn shape_finder(ids: &[u32]) -> impl FnMut(u32) -> Option<usize> {
    let mut last = 0;
    move |id| {
        if ids[last] != id {
            last = ids.binary_search(&id).ok()?;
        }
        Some(last)
    }
}

fn shapes(setup: &mut Setup, ids: &[u32]) -> Result<Array<Record<SHAPE_LEN>>> {
    const POINTS: usize = TEMPLATE_POINTS;
    let (file, mut find) = (setup.read(files::PULSE_SHAPES)?, shape_finder(ids));
    let mut points = vec![Cells::<f32, POINTS>::EMPTY; ids.len()];
    file.for_each_row(|TemplatePoint { pulse_shape, index, value }| {
        let Some(shape) = find(pulse_shape) else { return Ok(()) };
        let name = || format!("index {index} of pulse_shape {pulse_shape}");
        check_number(&file, value, name)?;
        points[shape].set(&file, index.into(), value, name)
    })?;
    let template = |(points, id): (&Cells<f32, POINTS>, &u32)| {
        let template =
            points.values(&file, |index| format!("index {index} of pulse_shape {id}"))?;
        ensure!(
            file,
            template[TEMPLATE_PEAK] > 0.0,
            "pulse_shape {id} has no peak at index {TEMPLATE_PEAK}"
        );
        Ok(template)
    };
    let templates = points.iter().zip(ids).map(template).collect::<Result<Vec<_>>>()?;

    let file = setup.read(files::PULSE_COVARIANCES)?;
    let mut covariances = vec![Cells::<f32, { POINTS * (POINTS + 1) / 2 }>::EMPTY; ids.len()];
    // As in CMSSW, only the lower triangle counts.
    let triangle =
        Vec::from_iter((0..POINTS).flat_map(|row| (0..=row).map(move |column| (row, column))));
    let place = |row: usize, column: usize| row * (row + 1) / 2 + column;
    file.for_each_row(|Covariance { pulse_shape, row, column, value }| {
        let Some(shape) = find(pulse_shape).filter(|_| column <= row) else { return Ok(()) };
        let name = || format!("row {row}, column {column} of pulse_shape {pulse_shape}");
        check_number(&file, value, name)?;
        covariances[shape].set(&file, place(row.into(), column.into()), value, name)
    })?;
    let mut shapes = Array::zeros(ids.len());
    for (i, shape) in shapes.iter_mut().enumerate() {
        let name = |k: usize| {
            format!("row {}, column {} of pulse_shape {}", triangle[k].0, triangle[k].1, ids[i])
        };
        let covariance = covariances[i].values(&file, name)?;
        *shape = multifit::shape(&templates[i], |row, column| covariance[place(row, column)]);
    }
    Ok(shapes)
}

fn correlations(setup: &mut Setup) -> Result<Array<Record<16>>> {
    /// By gain id. A saturated sample counts as gain 1.
    const GAINS: [u8; 4] = [1, 12, 6, 1];
    let file = setup.read(files::NOISE_CORRELATIONS)?;
    let rows = file.rows::<Correlation>()?;
    for row in &rows {
        part_of(&file, row.subdet)?;
        ensure!(file, GAINS.contains(&row.gain), "gain {} is not 12, 6 or 1", row.gain);
    }
    let mut records = Vec::new();
    for (subdet, gain) in [1, 2].into_iter().flat_map(|subdet| GAINS.map(|gain| (subdet, gain))) {
        let (mut lags, name) = (Cells::<f32, SAMPLES>::EMPTY, |lag| {
            format!("lag {lag} of subdet {subdet}, gain {gain}")
        });
        for row in rows.iter().filter(|row| (row.subdet, row.gain) == (subdet, gain)) {
            check_number(&file, row.correlation, || name(row.lag.into()))?;
            lags.set(&file, row.lag.into(), row.correlation as f32, || name(row.lag.into()))?;
        }
        let lags = lags.values(&file, name)?;
        let cause =
            || format!("the matrix of subdet {subdet}, gain {gain} is not positive definite");
        records.push(multifit::correlation(&lags).ok_or_else(|| file.error(cause()))?);
    }
    Ok(records[..].into())
}

/// The amplitudes, shifts and slopes.
fn time_bias(setup: &mut Setup) -> Result<[Vec<f32>; 3]> {
    let (file, mut parts) = (setup.read(files::TIME_BIAS)?, [Vec::new(), Vec::new()]);
    file.for_each_row(|BiasKnot { subdet, amplitude, shift_ns }| {
        check_number(&file, amplitude, || "an amplitude".into())?;
        check_number(&file, shift_ns, || "a shift".into())?;
        parts[part_of(&file, subdet)?].push((amplitude, shift_ns / PERIOD));
        Ok(())
    })?;
    let len = parts[0].len().max(parts[1].len()).next_power_of_two();
    let [mut amplitudes, mut shifts, mut slopes] = [const { Vec::new() }; 3];
    for (subdet, mut knots) in (1..).zip(parts) {
        ensure!(file, !knots.is_empty(), "subdet {subdet} is missing");
        knots.sort_by(|a, b| a.0.total_cmp(&b.0));
        knots.resize(len + 1, (f32::INFINITY, 0.0));
        for &[(amplitude, shift), (next, next_shift)] in knots.array_windows() {
            ensure!(
                file,
                amplitude < next || next.is_infinite(),
                "amplitude {next} of subdet {subdet} occurs twice"
            );
            amplitudes.push(amplitude);
            shifts.push(shift);
            slopes.push(if next.is_finite() {
                (next_shift - shift) / (next - amplitude)
            } else {
                0.0
            });
        }
    }
    Ok([amplitudes, shifts, slopes])
}

/// The Phase-2 weights for the amplitude and the time, by sample.
#[derive(Clone)]
pub struct Weights(pub [[f64; 2]; PHASE2_SAMPLES]);

host_product!(Weights);

impl Weights {
    pub fn load(setup: &mut Setup) -> Result<Self> {
        let (file, mut weights) = (setup.read(files::PHASE2_WEIGHTS)?, Cells::EMPTY);
        file.for_each_row(|Weight { sample, amplitude_weight, time_weight }| {
            let pair = [amplitude_weight, time_weight];
            pair.iter().try_for_each(|&weight| {
                check_number(&file, weight, || format!("a weight of sample {sample}"))
            })?;
            weights.set(&file, sample.into(), pair, || format!("sample {sample}"))
        })?;
        weights.values(&file, |sample| format!("sample {sample}")).map(Self)
    }
}
