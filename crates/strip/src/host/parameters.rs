//! The `strip` section of the parameters.

use crate::physics::cabling::entry;
use crate::physics::cluster::Cuts;
use cessy_core::{Result, check_range};
use serde::{Deserialize, Serialize};

/// What `--set strip.<name>=` changes. Thresholds are in units of the noise.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct StripParameters {
    /// What a strip must reach to be kept.
    pub channel_threshold: f32,
    /// What one strip of a cluster must reach.
    pub seed_threshold: f32,
    /// What the sum of a cluster's strips must reach.
    pub cluster_threshold: f32,
    /// The widest gap within a cluster.
    pub max_sequential_holes: u8,
    /// The widest gap within a cluster, if all its strips are bad.
    pub max_sequential_bad: u16,
    /// How many bad strips next to a cluster are added to it, on each side.
    pub max_adjacent_bad: u8,
    /// Wider clusters are dropped.
    pub max_cluster_size: u32,
    /// If positive, what a cluster's charge over the sensor's thickness must exceed.
    pub min_charge_per_cm: f32,
    /// Whether to skip the channels of a unit whose APV address is wrong.
    pub apv_emulator_check: bool,
}

impl Default for StripParameters {
    fn default() -> Self {
        Self {
            channel_threshold: 2.0,
            seed_threshold: 3.0,
            cluster_threshold: 5.0,
            max_sequential_holes: 0,
            max_sequential_bad: 1,
            max_adjacent_bad: 0,
            max_cluster_size: 768,
            min_charge_per_cm: -1.0,
            apv_emulator_check: false,
        }
    }
}

impl StripParameters {
    pub(super) fn checked(self) -> Result<Self> {
        check_range("strip.channel_threshold", self.channel_threshold, 0.0..=1e6)?;
        check_range("strip.seed_threshold", self.seed_threshold, 0.0..=1e6)?;
        check_range("strip.cluster_threshold", self.cluster_threshold, 0.0..=1e6)?;
        check_range("strip.min_charge_per_cm", self.min_charge_per_cm, -1e9..=1e9)?;
        check_range("strip.max_sequential_bad", self.max_sequential_bad, 0..=entry::BAD - 1)?;
        Ok(self)
    }

    pub(super) fn cuts(&self) -> Cuts {
        Cuts {
            channel_threshold: self.channel_threshold,
            seed_threshold: self.seed_threshold,
            cluster_threshold_squared: self.cluster_threshold * self.cluster_threshold,
            min_charge_per_cm: self.min_charge_per_cm,
            max_sequential_holes: self.max_sequential_holes.into(),
            max_adjacent_bad: self.max_adjacent_bad.into(),
            max_cluster_size: self.max_cluster_size.try_into().unwrap_or(i32::MAX),
        }
    }
}
