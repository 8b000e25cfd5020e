//! The `ecal` section of the parameters.

use cessy_core::{Result, check_range};
use serde::{Deserialize, Serialize};

/// The highest status code that CMS defines.
pub(super) const MAX_STATUS: u8 = 15;

/// What `--set ecal.<name>=` changes.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct EcalParameters {
    /// Whether the multifit finds the amplitude's error.
    pub amplitude_error: bool,
    /// Whether to measure times.
    pub timing: bool,
    /// The status codes of channels that get no energy.
    pub excluded_status: Vec<u8>,
    /// A smaller laser correction is flagged, in the barrel.
    pub laser_min_barrel: f32,
    /// And so is a larger one.
    pub laser_max_barrel: f32,
    /// The same in the endcaps.
    pub laser_min_endcap: f32,
    /// The same in the endcaps.
    pub laser_max_endcap: f32,
    /// The phase of input hits that do not give theirs.
    pub phase: u8,
}

impl Default for EcalParameters {
    fn default() -> Self {
        Self {
            amplitude_error: true,
            timing: true,
            excluded_status: vec![1, 3, 4, 8, 9, 10, 11, 12, 13, 14],
            laser_min_barrel: 0.5,
            laser_max_barrel: 3.0,
            laser_min_endcap: 0.5,
            laser_max_endcap: 8.0,
            phase: 1,
        }
    }
}

impl EcalParameters {
    pub(super) fn checked(self) -> Result<Self> {
        for &code in &self.excluded_status {
            check_range("ecal.excluded_status", code, 0..=MAX_STATUS)?;
        }
        for (part, [min, max]) in ["barrel", "endcap"].into_iter().zip(self.laser_limits()) {
            check_range(&format!("ecal.laser_max_{part}"), max, 0.0..=f32::INFINITY)?;
            check_range(&format!("ecal.laser_min_{part}"), min, 0.0..=max)?;
        }
        check_range("ecal.phase", self.phase, 1..=2)?;
        Ok(self)
    }

    /// For the barrel and the endcaps.
    pub(super) fn laser_limits(&self) -> [[f32; 2]; 2] {
        [
            [self.laser_min_barrel, self.laser_max_barrel],
            [self.laser_min_endcap, self.laser_max_endcap],
        ]
    }
}
