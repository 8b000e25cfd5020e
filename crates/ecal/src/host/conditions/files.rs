//! The names and rows of the conditions files.

use crate::physics::crystal;

/// The file of [`Crystal`] rows.
pub const CRYSTALS: &str = "ecal_crystals.parquet";
/// The file of [`Constants`] rows.
pub const CONSTANTS: &str = "ecal_constants.parquet";
/// The file of [`LaserRegion`] rows.
pub const LASER_INTERVALS: &str = "ecal_laser_intervals.parquet";
/// The file of [`TemplatePoint`] rows.
pub const PULSE_SHAPES: &str = "ecal_pulse_shapes.parquet";
/// The file of [`Covariance`] rows.
pub const PULSE_COVARIANCES: &str = "ecal_pulse_covariances.parquet";
/// The file of [`Correlation`] rows.
pub const NOISE_CORRELATIONS: &str = "ecal_noise_correlations.parquet";
/// The file of [`BiasKnot`] rows.
pub const TIME_BIAS: &str = "ecal_time_bias.parquet";
/// The file of [`Weight`] rows.
pub const PHASE2_WEIGHTS: &str = "ecal_phase2_weights.parquet";
/// The file of [`Cable`] rows.
pub const ELECTRONICS_MAP: &str = "ecal_electronics_map.parquet";
/// All of them.
pub const ALL: [&str; 9] = [
    CRYSTALS,
    CONSTANTS,
    LASER_INTERVALS,
    PULSE_SHAPES,
    PULSE_COVARIANCES,
    NOISE_CORRELATIONS,
    TIME_BIAS,
    PHASE2_WEIGHTS,
    ELECTRONICS_MAP,
];

cessy_lane::columns! {
    /// What is known of one crystal.
    pub struct Crystal in CrystalColumns {
        /// CMS's identifier.
        det_id: u32,
        /// The status code, in the low five bits.
        status: u16,
        /// Which laser times apply.
        laser_region: u8,
        /// Which template and covariance apply.
        pulse_shape: u32,
        /// The count without a signal at gain 12.
        pedestal_mean_g12: f32,
        /// The count without a signal at gain 6.
        pedestal_mean_g6: f32,
        /// The count without a signal at gain 1.
        pedestal_mean_g1: f32,
        /// The noise at gain 12.
        pedestal_rms_g12: f32,
        /// The noise at gain 6.
        pedestal_rms_g6: f32,
        /// The noise at gain 1.
        pedestal_rms_g1: f32,
        /// The ratio of those two gains.
        gain12_over_6: f32,
        /// The ratio of those two gains.
        gain6_over_1: f32,
        /// A factor on the energy.
        intercalibration: f32,
        /// Added to the time, in ns.
        time_calibration: f32,
        /// The power that the laser response is raised to.
        laser_alpha: f32,
        /// What the six points are divided by.
        laser_reference: f32,
        /// The laser response at `laser_t1`.
        laser_p1: f32,
        /// The laser response at `laser_t2`.
        laser_p2: f32,
        /// The laser response at `laser_t3`.
        laser_p3: f32,
        /// The linear correction at `linear_t1`.
        linear_p1: f32,
        /// The linear correction at `linear_t2`.
        linear_p2: f32,
        /// The linear correction at `linear_t3`.
        linear_p3: f32,
    }
}

cessy_lane::columns! {
    /// What holds for a whole part of the detector.
    pub struct Constants in ConstantsColumns {
        /// 1 for the barrel, 2 for the endcaps.
        subdet: u8,
        /// GeV per count at gain 12.
        adc_to_gev: f32,
        /// Added to the time, in ns.
        time_offset: f32,
    }
}

cessy_lane::columns! {
    /// When the crystals of one region were measured.
    pub struct LaserRegion in LaserRegionColumns {
        /// The region.
        laser_region: u8,
        /// The time of `laser_p1`.
        laser_t1: u64,
        /// The time of `laser_p2`.
        laser_t2: u64,
        /// The time of `laser_p3`.
        laser_t3: u64,
        /// The time of `linear_p1`.
        linear_t1: u64,
        /// The time of `linear_p2`.
        linear_t2: u64,
        /// The time of `linear_p3`.
        linear_t3: u64,
    }
}

cessy_lane::columns! {
    /// One point of a pulse template.
    pub struct TemplatePoint in TemplatePointColumns {
        /// The shape.
        pulse_shape: u32,
        /// From 0 to 11; the peak is at 2.
        index: u8,
        /// The height.
        value: f32,
    }
}

cessy_lane::columns! {
    /// The covariance of two points of a template.
    pub struct Covariance in CovarianceColumns {
        /// The shape.
        pulse_shape: u32,
        /// One point.
        row: u8,
        /// The other.
        column: u8,
        /// Their covariance.
        value: f32,
    }
}

cessy_lane::columns! {
    /// The correlation of the noise in two samples.
    pub struct Correlation in CorrelationColumns {
        /// 1 for the barrel, 2 for the endcaps.
        subdet: u8,
        /// 12, 6 or 1.
        gain: u8,
        /// Their distance, from 0 to 9.
        lag: u8,
        /// The correlation.
        correlation: f64,
    }
}

cessy_lane::columns! {
    /// One knot of the time's correction.
    pub struct BiasKnot in BiasKnotColumns {
        /// 1 for the barrel, 2 for the endcaps.
        subdet: u8,
        /// In counts.
        amplitude: f32,
        /// Added to the time.
        shift_ns: f32,
    }
}

cessy_lane::columns! {
    /// The weights of one Phase-2 sample.
    pub struct Weight in WeightColumns {
        /// From 0 to 15.
        sample: u8,
        /// For the amplitude.
        amplitude_weight: f64,
        /// For the time.
        time_weight: f64,
    }
}

cessy_lane::columns! {
    /// Where one crystal is read out.
    pub struct Cable in CableColumns {
        /// CMS's identifier.
        det_id: u32,
        /// From 601 to 654.
        fed: u16,
        /// From 1 to 68.
        tower: u8,
        /// From 1 to 5.
        strip: u8,
        /// From 1 to 5.
        xtal: u8,
    }
}

impl LaserRegion {
    pub(crate) fn laser_times(&self) -> [u64; 3] {
        [self.laser_t1, self.laser_t2, self.laser_t3]
    }

    pub(crate) fn linear_times(&self) -> [u64; 3] {
        [self.linear_t1, self.linear_t2, self.linear_t3]
    }
}

impl Crystal {
    pub(crate) fn status_code(&self) -> u8 {
        (self.status & 31) as u8
    }

    pub(crate) fn number(&self) -> usize {
        crystal::number(self.det_id as i32) as usize
    }

    /// 0 in the barrel and 1 in the endcaps.
    pub(crate) fn part(&self) -> usize {
        crystal::part(self.det_id as i32) as usize
    }

    /// Counts at gain 12 per count, at the gains 12, 6 and 1.
    pub(crate) fn scales(&self) -> [f32; 3] {
        [1.0, self.gain12_over_6, self.gain12_over_6 * self.gain6_over_1]
    }

    pub(crate) fn pedestals(&self) -> [f32; 3] {
        [self.pedestal_mean_g12, self.pedestal_mean_g6, self.pedestal_mean_g1]
    }

    pub(crate) fn noises(&self) -> [f32; 3] {
        [self.pedestal_rms_g12, self.pedestal_rms_g6, self.pedestal_rms_g1]
    }

    /// Every real number, in the order of the columns.
    pub(super) fn numbers(&self) -> [f32; 18] {
        [
            self.pedestal_mean_g12,
            self.pedestal_mean_g6,
            self.pedestal_mean_g1,
            self.pedestal_rms_g12,
            self.pedestal_rms_g6,
            self.pedestal_rms_g1,
            self.gain12_over_6,
            self.gain6_over_1,
            self.intercalibration,
            self.time_calibration,
            self.laser_alpha,
            self.laser_reference,
            self.laser_p1,
            self.laser_p2,
            self.laser_p3,
            self.linear_p1,
            self.linear_p2,
            self.linear_p3,
        ]
    }
}
