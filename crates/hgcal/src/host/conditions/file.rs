//! `hgcal.toml`, as it is written.

use crate::physics::cell::{LAYER_VALUES, TYPE_VALUES};
use cessy_core::{ConditionsFile, Result, ensure};
use serde::Deserialize;
use std::ops::RangeInclusive;

pub const NAME: &str = "hgcal.toml";
/// Factors within this range cannot overflow a formula, and no real one comes near its ends.
const POSITIVE: RangeInclusive<f64> = 1e-6..=1e6;
const NOT_NEGATIVE: RangeInclusive<f64> = 0.0..=1e6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    /// Only a label.
    #[serde(rename = "geometry")]
    _geometry: Option<String>,
    pub ce_e_layers: u8,
    pub layer_weights_mev: Vec<f64>,
    pub time_error: TimeError,
    pub ce_e: Silicon,
    pub ce_h_silicon: Silicon,
    pub ce_h_scintillator: Scintillator,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimeError {
    pub min_signal_over_noise: f64,
    pub max_signal_over_noise: f64,
    pub noise_term_ns: f64,
    pub constant_term_ns: f64,
}

/// What a section's electronics do. Charges are in fC in silicon, and in MIPs in scintillator.
#[derive(Clone, Copy)]
pub struct Electronics {
    pub adc_bits: u8,
    pub adc_saturation: f64,
    pub has_tot: bool,
    pub tot_bits: u8,
    pub tot_saturation: f64,
    pub tot_onset: f64,
    pub toa_lsb_ns: f64,
    pub tof_delay_ns: f64,
}

/// Declares a section: the keys of [`Electronics`], then its own. With `serde(flatten)` instead, errors
/// would lose their line and the list of keys.
macro_rules! section {
    ($name:ident { $($own:ident: $own_type:ty),+ $(,)? }) => {
        section!($name { $($own: $own_type,)+ }
            adc_bits: u8, adc_saturation: f64, has_tot: bool, tot_bits: u8, tot_saturation: f64,
            tot_onset: f64, toa_lsb_ns: f64, tof_delay_ns: f64);
    };
    ($name:ident { $($own:ident: $own_type:ty,)+ } $($key:ident: $type:ty),+) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($key: $type,)+
            $(pub $own: $own_type,)+
        }

        impl $name {
            pub fn electronics(&self) -> Electronics {
                Electronics { $($key: self.$key),+ }
            }
        }
    };
}

section!(Silicon {
    fc_per_mip: Vec<f64>,
    noise_fc: Vec<f64>,
    charge_collection_efficiency: Vec<f64>,
    thickness_correction: Vec<f64>,
});
section!(Scintillator { noise_mip: f64, thickness_correction: f64 });

impl Electronics {
    /// The charge per count in ADC mode and in time-over-threshold mode, rounded as CMSSW stores them.
    pub fn steps(&self) -> [f64; 2] {
        let ranges = [(self.adc_saturation, self.adc_bits), (self.tot_saturation, self.tot_bits)];
        ranges.map(|(range, bits)| f64::from((range / f64::from(bits).exp2()) as f32))
    }

    /// The charge of a count of 0 in time-over-threshold mode.
    pub fn tot_start(&self) -> f64 {
        let [adc_step, tot_step] = self.steps();
        ((self.tot_onset / adc_step).floor() + 1.0) * adc_step + 0.5 * tot_step
    }
}

impl Contents {
    pub fn parse(file: &ConditionsFile) -> Result<Self> {
        let contents: Self = toml::from_slice(&file.bytes)
            .map_err(|error| file.error(error.to_string().trim_end()))?;
        contents.check(file)?;
        Ok(contents)
    }

    fn check(&self, file: &ConditionsFile) -> Result<()> {
        let within =
            |section: &str, key: &str, values: &[f64], range: RangeInclusive<f64>| match values
                .iter()
                .find(|value| !range.contains(value))
            {
                Some(value) => Err(file.error(format!(
                    "`{section}{key}` has {value}, which is not between {} and {}",
                    range.start(),
                    range.end()
                ))),
                None => Ok(()),
            };
        let (layers, weights) = (usize::from(self.ce_e_layers), self.layer_weights_mev.len());
        within("", "ce_e_layers", &[layers as f64], 1.0..=(LAYER_VALUES - 1).into())?;
        let lengths = layers + 1..=layers + LAYER_VALUES as usize;
        ensure!(
            file,
            lengths.contains(&weights),
            "`layer_weights_mev` has {weights} values; with {layers} `ce_e_layers` it needs {} to {}",
            lengths.start(),
            lengths.end()
        );
        within("", "layer_weights_mev", &self.layer_weights_mev[1..], POSITIVE)?;

        let time = &self.time_error;
        within("time_error.", "min_signal_over_noise", &[time.min_signal_over_noise], POSITIVE)?;
        within(
            "time_error.",
            "max_signal_over_noise",
            &[time.max_signal_over_noise],
            time.min_signal_over_noise..=f64::INFINITY,
        )?;
        within("time_error.", "noise_term_ns", &[time.noise_term_ns], NOT_NEGATIVE)?;
        within("time_error.", "constant_term_ns", &[time.constant_term_ns], NOT_NEGATIVE)?;

        let electronics = |section, e: Electronics| {
            within(section, "adc_bits", &[e.adc_bits.into()], 1.0..=16.0)?;
            within(section, "adc_saturation", &[e.adc_saturation], POSITIVE)?;
            within(section, "toa_lsb_ns", &[e.toa_lsb_ns], NOT_NEGATIVE)?;
            within(section, "tof_delay_ns", &[e.tof_delay_ns], -1e6..=1e6)?;
            if e.has_tot {
                within(section, "tot_bits", &[e.tot_bits.into()], 1.0..=16.0)?;
                within(section, "tot_saturation", &[e.tot_saturation], POSITIVE)?;
                within(section, "tot_onset", &[e.tot_onset], NOT_NEGATIVE)?;
            }
            Ok(())
        };
        for (section, silicon) in [("ce_e.", &self.ce_e), ("ce_h_silicon.", &self.ce_h_silicon)] {
            electronics(section, silicon.electronics())?;
            let lists = [
                ("fc_per_mip", &silicon.fc_per_mip),
                ("noise_fc", &silicon.noise_fc),
                ("charge_collection_efficiency", &silicon.charge_collection_efficiency),
                ("thickness_correction", &silicon.thickness_correction),
            ];
            let types = silicon.fc_per_mip.len();
            let is_even = lists.iter().all(|(_, values)| values.len() == types);
            let lengths = lists
                .map(|(key, values)| format!("`{section}{key}` has {}", values.len()))
                .join(", ");
            ensure!(
                file,
                is_even && (1..=TYPE_VALUES as usize).contains(&types),
                "each list needs a value for each of up to {TYPE_VALUES} wafer types, but {lengths}"
            );
            lists.iter().try_for_each(|(key, values)| within(section, key, values, POSITIVE))?;
        }
        let (section, tiles) = ("ce_h_scintillator.", &self.ce_h_scintillator);
        electronics(section, tiles.electronics())?;
        within(section, "noise_mip", &[tiles.noise_mip], POSITIVE)?;
        within(section, "thickness_correction", &[tiles.thickness_correction], POSITIVE)
    }
}
