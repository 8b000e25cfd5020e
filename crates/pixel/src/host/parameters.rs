//! The `pixel` section of the parameters.

use cessy_core::{Result, check_range};
use serde::{Deserialize, Serialize};

/// Whether the gains still need converting from VCAL units to electrons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChargeConversion {
    /// `Run3` if the gain file's maximum gain is above 50, else `Run2`.
    Auto,
    /// Convert with the `vcal_` parameters.
    Run2,
    /// The gains already give electrons.
    Run3,
}

/// What `--set pixel.<name>=` changes.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PixelParameters {
    /// Whether to convert the gains.
    pub charge_conversion: ChargeConversion,
    /// Electrons per VCAL unit.
    pub vcal_gain: f32,
    /// Electrons at a VCAL of 0.
    pub vcal_offset: f32,
    /// `vcal_gain` in barrel layer 1.
    pub vcal_gain_layer1: f32,
    /// `vcal_offset` in barrel layer 1.
    pub vcal_offset_layer1: f32,
    /// A cluster is kept if it has more electrons than this.
    pub charge_cut: u32,
    /// `charge_cut` in barrel layer 1.
    pub charge_cut_layer1: u32,
}

impl Default for PixelParameters {
    fn default() -> Self {
        Self {
            charge_conversion: ChargeConversion::Auto,
            vcal_gain: 47.0,
            vcal_offset: -60.0,
            vcal_gain_layer1: 50.0,
            vcal_offset_layer1: -670.0,
            charge_cut: 4000,
            charge_cut_layer1: 2000,
        }
    }
}

impl PixelParameters {
    pub(super) fn checked(self) -> Result<Self> {
        check_range("pixel.vcal_gain", self.vcal_gain, 1e-3..=1e6)?;
        check_range("pixel.vcal_gain_layer1", self.vcal_gain_layer1, 1e-3..=1e6)?;
        check_range("pixel.vcal_offset", self.vcal_offset, -1e6..=1e6)?;
        check_range("pixel.vcal_offset_layer1", self.vcal_offset_layer1, -1e6..=1e6)?;
        Ok(self)
    }
}
