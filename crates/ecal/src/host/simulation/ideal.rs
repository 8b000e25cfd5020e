//! The ideal calorimeter and its conditions.

use super::Packer;
use crate::files::{
    self, BiasKnot, Cable, Constants, Correlation, Covariance, Crystal, LaserRegion, TemplatePoint,
    Weight,
};
use crate::physics::crystal::{BARREL, ENDCAP, ENDCAP_WIDTH, RING_CRYSTALS, RINGS, part};
use crate::physics::dcc::{BARREL_FEDS, FEDS, SIDE};
use crate::physics::digi::{PERIOD, PHASE2_PERIOD, PHASE2_SAMPLES, SAMPLES};
use crate::physics::multifit::{TEMPLATE_PEAK, TEMPLATE_POINTS};
use crate::physics::time::{ALPHA, BETA};
use cessy_core::rows_to_parquet;
use cessy_sim::{START_TIME, event_rng, gaussian};
use std::collections::HashMap;
use std::f32::consts::TAU;
use std::sync::LazyLock;

const BARREL_ETA: f32 = 1.479;
/// An endcap's inner and outer radius in crystals, and its distance likewise.
const ENDCAP_RADII: [f32; 2] = [11.0, 49.5];
const ENDCAP_DISTANCE: f32 = 105.0;
const ENDCAP_FEDS: u16 = 9;

/// For the barrel and the endcaps.
pub const ADC_TO_GEV: [f32; 2] = [0.04, 0.065];
/// The noise is a share that all samples have in common, and a rest that decays by this factor per sample.
pub const COMMON_NOISE: f32 = 0.25;
pub const NOISE_MEMORY: f32 = 0.6;
/// The uncertainty of a pulse's time, in samples, from which the templates' covariance comes.
const SHAPE_JITTER: f32 = 0.01;
/// The sample at which a Phase-2 pulse peaks.
const PHASE2_PEAK: f32 = 5.0;

pub fn is_barrel(det_id: u32) -> bool {
    part(det_id as i32) == 0
}

/// A crystal's place, in coordinates that count from 0.
#[derive(Clone, Copy)]
pub enum Place {
    /// The ring counts from the negative end.
    Barrel {
        ring: i32,
        phi: i32,
    },
    Endcap {
        is_positive: bool,
        x: i32,
        y: i32,
    },
}

impl Place {
    /// Where a straight line from the origin meets the calorimeter, or would.
    pub fn towards(eta: f32, phi: f32) -> Self {
        if eta.abs() < BARREL_ETA {
            let ring = (eta / BARREL_ETA * RINGS as f32).floor() as i32 + RINGS;
            return Self::Barrel { ring, phi: (phi / TAU * RING_CRYSTALS as f32).floor() as i32 };
        }
        let cell = |cosine: f32| {
            (ENDCAP_DISTANCE / eta.abs().sinh() * cosine).floor() as i32 + ENDCAP_WIDTH / 2
        };
        Self::Endcap { is_positive: eta > 0.0, x: cell(phi.cos()), y: cell(phi.sin()) }
    }

    pub fn shifted(self, a: i32, b: i32) -> Self {
        match self {
            Self::Barrel { ring, phi } => Self::Barrel { ring: ring + a, phi: phi + b },
            Self::Endcap { is_positive, x, y } => Self::Endcap { is_positive, x: x + a, y: y + b },
        }
    }

    /// The crystal that is there, if any.
    pub fn det_id(self) -> Option<u32> {
        match self {
            Self::Barrel { ring, phi } => (0..2 * RINGS).contains(&ring).then(|| {
                let (is_positive, eta) =
                    if ring < RINGS { (0, RINGS - ring) } else { (1, ring - RINGS + 1) };
                BARREL | (is_positive << 16 | eta << 9 | (phi.rem_euclid(RING_CRYSTALS) + 1)) as u32
            }),
            Self::Endcap { is_positive, x, y } => {
                let radius = from_centre(x).hypot(from_centre(y));
                let id = || ENDCAP | (i32::from(is_positive) << 14 | (x + 1) << 7 | (y + 1)) as u32;
                (ENDCAP_RADII[0]..ENDCAP_RADII[1]).contains(&radius).then(id)
            }
        }
    }

    /// Its FED, and two coordinates in which towers are squares.
    fn readout(self) -> (u16, i32, i32) {
        let side = i32::from(SIDE);
        match self {
            Self::Barrel { ring, phi } => {
                (BARREL_FEDS.start() + (ring / RINGS * 18 + phi / 20) as u16, ring, phi)
            }
            Self::Endcap { is_positive, x, y } => {
                let [middle_x, middle_y] =
                    [x, y].map(|cell| from_centre(cell / side * side + side / 2));
                let sector = (middle_y.atan2(middle_x).rem_euclid(TAU) / TAU
                    * f32::from(ENDCAP_FEDS)) as u16;
                (if is_positive { BARREL_FEDS.end() + 1 } else { *FEDS.start() } + sector, x, y)
            }
        }
    }
}

fn from_centre(cell: i32) -> f32 {
    (cell - ENDCAP_WIDTH / 2) as f32 + 0.5
}

pub struct Detector {
    /// By `det_id`.
    pub crystals: Vec<Crystal>,
    /// Likewise.
    pub cables: Vec<Cable>,
    pub packer: Packer,
}

pub static DETECTOR: LazyLock<Detector> = LazyLock::new(|| {
    let grid = |a: i32, b: i32| (0..a).flat_map(move |i| (0..b).map(move |j| (i, j)));
    let barrel = grid(2 * RINGS, RING_CRYSTALS).map(|(ring, phi)| Place::Barrel { ring, phi });
    let endcap = |is_positive| {
        grid(ENDCAP_WIDTH, ENDCAP_WIDTH).map(move |(x, y)| Place::Endcap { is_positive, x, y })
    };
    let (mut towers, side) = (HashMap::<u16, HashMap<_, _>>::new(), i32::from(SIDE));
    let mut cables =
        Vec::from_iter(barrel.chain(endcap(false)).chain(endcap(true)).filter_map(|place| {
            let (det_id, (fed, a, b)) = (place.det_id()?, place.readout());
            let towers = towers.entry(fed).or_default();
            let next = towers.len() as u8 + 1;
            let tower = *towers.entry((a / side, b / side)).or_insert(next);
            Some(Cable {
                det_id,
                fed,
                tower,
                strip: (a % side) as u8 + 1,
                xtal: (b % side) as u8 + 1,
            })
        }));
    cables.sort_by_key(|cable| cable.det_id);

    let rng = &mut event_rng(0, 0, "ecal conditions");
    let mut around = |mean: f32, spread: f32| mean + spread * gaussian(rng).clamp(-3.0, 3.0) as f32;
    let crystals = Vec::from_iter(cables.iter().map(|cable| {
        let (noise, laser) = (around(2.0, 0.15), around(0.9, 0.02));
        Crystal {
            det_id: cable.det_id,
            status: 0,
            laser_region: (cable.fed - FEDS.start()) as u8 + 1,
            pulse_shape: u32::from(!is_barrel(cable.det_id)),
            pedestal_mean_g12: around(200.0, 5.0),
            pedestal_mean_g6: 200.0,
            pedestal_mean_g1: 200.0,
            pedestal_rms_g12: noise,
            pedestal_rms_g6: 0.7 * noise,
            pedestal_rms_g1: 0.45 * noise,
            gain12_over_6: 1.95,
            gain6_over_1: 5.45,
            intercalibration: around(1.0, 0.1),
            time_calibration: 0.0,
            laser_alpha: 1.5,
            laser_reference: 1.0,
            laser_p1: laser,
            laser_p2: laser,
            laser_p3: laser,
            linear_p1: 1.0,
            linear_p2: 1.0,
            linear_p3: 1.0,
        }
    }));
    Detector { crystals, packer: Packer::new(&cables), cables }
});

/// The height of a pulse, `delay` Phase-1 samples after its peak.
pub fn pulse(part: usize, delay: f32) -> f32 {
    let x = delay / (ALPHA[part] * BETA[part]);
    if x > -1.0 { (ALPHA[part] * (x.ln_1p() - x)).exp() } else { 0.0 }
}

/// The same at a Phase-2 sample, for a pulse of `crossing`.
pub fn phase2_pulse(sample: usize, crossing: i32) -> f32 {
    /// The new amplifier is this much quicker.
    const SPEED: f32 = 3.0;
    pulse(0, SPEED * ((sample as f32 - PHASE2_PEAK) * PHASE2_PERIOD / PERIOD - crossing as f32))
}

pub fn conditions() -> Vec<(&'static str, Vec<u8>)> {
    let grid = |len: usize| (0..2).flat_map(move |part| (0..len).map(move |i| (part, i)));
    let point =
        |part, index: usize, shift: f32| pulse(part, index as f32 - TEMPLATE_PEAK as f32 + shift);
    let change = |part, index| point(part, index, SHAPE_JITTER) - point(part, index, 0.0);
    let templates = grid(TEMPLATE_POINTS).map(|(part, index)| TemplatePoint {
        pulse_shape: part as u32,
        index: index as u8,
        value: point(part, index, 0.0),
    });
    let covariances = grid(TEMPLATE_POINTS * TEMPLATE_POINTS).map(|(part, i)| {
        let (row, column) = (i / TEMPLATE_POINTS, i % TEMPLATE_POINTS);
        let value =
            change(part, row) * change(part, column) + if row == column { 1e-7 } else { 0.0 };
        Covariance { pulse_shape: part as u32, row: row as u8, column: column as u8, value }
    });
    let correlations = grid(SAMPLES).flat_map(|(part, lag)| {
        let correlation =
            (COMMON_NOISE + (1.0 - COMMON_NOISE) * NOISE_MEMORY.powi(lag as i32)).into();
        [12, 6, 1].map(|gain| Correlation {
            subdet: part as u8 + 1,
            gain,
            lag: lag as u8,
            correlation,
        })
    });
    let [t1, t2, t3] = [0, 1, 2].map(|hours| (START_TIME + 3600 * hours) << 32);
    let regions = (1..=FEDS.len() as u8).map(|laser_region| LaserRegion {
        laser_region,
        laser_t1: t1,
        laser_t2: t2,
        laser_t3: t3,
        linear_t1: t1,
        linear_t2: t2,
        linear_t3: t3,
    });
    let constants = [1, 2].map(|subdet| Constants {
        subdet,
        adc_to_gev: ADC_TO_GEV[usize::from(subdet) - 1],
        time_offset: 0.0,
    });
    vec![
        (files::CRYSTALS, rows_to_parquet(DETECTOR.crystals.iter().copied())),
        (files::ELECTRONICS_MAP, rows_to_parquet(DETECTOR.cables.iter().copied())),
        (files::CONSTANTS, rows_to_parquet(constants)),
        (files::LASER_INTERVALS, rows_to_parquet(regions)),
        (files::PULSE_SHAPES, rows_to_parquet(templates)),
        (files::PULSE_COVARIANCES, rows_to_parquet(covariances)),
        (files::NOISE_CORRELATIONS, rows_to_parquet(correlations)),
        (
            files::TIME_BIAS,
            rows_to_parquet([1, 2].map(|subdet| BiasKnot {
                subdet,
                amplitude: 0.0,
                shift_ns: 0.0,
            })),
        ),
        (files::PHASE2_WEIGHTS, rows_to_parquet(phase2_weights())),
    ]
}

/// A least-squares fit of a pulse over a free pedestal, less the factor of ten that the sums apply.
fn phase2_weights() -> impl Iterator<Item = Weight> {
    let shape: [f64; PHASE2_SAMPLES] = std::array::from_fn(|sample| phase2_pulse(sample, 0).into());
    let centred = shape.map(|value| value - shape.iter().sum::<f64>() / PHASE2_SAMPLES as f64);
    let norm = 10.0 * centred.iter().map(|value| value * value).sum::<f64>();
    (0..).zip(centred).map(move |(sample, value)| Weight {
        sample,
        amplitude_weight: value / norm,
        time_weight: 0.0,
    })
}
