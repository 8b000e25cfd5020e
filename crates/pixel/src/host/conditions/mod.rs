//! pixeltrack-standalone's five conditions files, checked and compiled into flat tables.

pub(super) mod cabling;
pub(super) mod gains;
pub(super) mod geometry;
mod image;

use super::{ChargeConversion, PixelParameters};
use crate::physics::charge::{Calibration, Line};
use crate::physics::cluster::ChargeCut;
use crate::physics::hit::{MeanGeometry, Module};
use crate::physics::word::Decoder;
use cessy_core::{Array, Memory, Result, Setup, product};
use std::sync::Arc;

pub(super) const FILES: [&str; 5] =
    [cabling::FEDS_FILE, cabling::FILE, gains::FILE, geometry::FILE, geometry::BEAM_SPOT_FILE];

/// Gains in VCAL units end near 10, and converting multiplies them by about 47.
const HIGHEST_UNCONVERTED_GAIN: f32 = 50.0;

product! {
    /// The pixel conditions and parameters, as the loops want them.
    pub struct PixelConditions<M> {
        /// The FEDs to read, in order.
        pub feds: Array<u16, M>,
        /// See [`Decoder::chips`].
        pub chips: Array<u32, M>,
        /// See [`Decoder::gains`].
        pub gains: Array<u16, M>,
        /// Each module's number among those of its FED.
        pub place_in_fed: Array<u8, M>,
        /// Each module's geometry.
        pub modules: Array<Module, M>,
        /// One value, as seen from the beam spot.
        pub mean_geometry: Array<MeanGeometry, M>,
        /// What the host needs on either backend.
        pub constants: Arc<Constants>,
    }
}

/// The part of the conditions that stays on the host.
pub struct Constants {
    /// The FEDs to read, in order.
    pub feds: Vec<u16>,
    /// CMS's identifier of each module.
    pub det_ids: Array<u32>,
    /// From ADC counts to electrons.
    pub calibration: Calibration,
    /// Which clusters to keep.
    pub charge_cut: ChargeCut,
    /// Its x, y and z, in cm.
    pub beam_spot: [f32; 3],
}

impl PixelConditions {
    pub(super) fn load(setup: &mut Setup, mut parameters: PixelParameters) -> Result<Self> {
        let feds = cabling::parse_feds(&setup.read(cabling::FEDS_FILE)?)?;
        let geometry = geometry::parse(&setup.read(geometry::FILE)?)?;
        let cabling = cabling::parse(&setup.read(cabling::FILE)?, &feds, &geometry.det_ids)?;
        let gains = gains::parse(&setup.read(gains::FILE)?)?;
        let beam_spot = geometry::parse_beam_spot(&setup.read(geometry::BEAM_SPOT_FILE)?)?;

        let [layer_1, elsewhere] = choose_conversion(setup, &mut parameters, gains.scale.max_gain);
        setup.record_parameters("pixel", &parameters);
        let charge_cut =
            ChargeCut { layer_1: parameters.charge_cut_layer1, elsewhere: parameters.charge_cut };
        let calibration = gains.scale.calibration(layer_1, elsewhere);
        let det_ids = geometry.det_ids[..].into();
        Ok(Self {
            feds: feds[..].into(),
            chips: cabling.chips[..].into(),
            gains: gains.codes[..].into(),
            place_in_fed: cabling.place_in_fed[..].into(),
            modules: geometry.modules[..].into(),
            mean_geometry: [geometry.mean.relative_to(beam_spot)][..].into(),
            constants: Arc::new(Constants { feds, det_ids, calibration, charge_cut, beam_spot }),
        })
    }
}

impl<M: Memory> PixelConditions<M> {
    pub(super) fn decoder(&self) -> Decoder<'_> {
        let calibration = self.constants.calibration;
        Decoder { chips: self.chips.read(), gains: self.gains.read(), calibration }
    }
}

/// Settles `auto`, and gives the conversions for layer 1 and for the rest.
fn choose_conversion(
    setup: &mut Setup,
    parameters: &mut PixelParameters,
    max_gain: f32,
) -> [Line; 2] {
    let automatic = parameters.charge_conversion == ChargeConversion::Auto;
    if automatic {
        let converted = max_gain > HIGHEST_UNCONVERTED_GAIN;
        parameters.charge_conversion =
            if converted { ChargeConversion::Run3 } else { ChargeConversion::Run2 };
    }
    let (choice, lines) = match parameters.charge_conversion {
        ChargeConversion::Run3 => ("run3 (none)", [Line { slope: 1.0, offset: 0.0 }; 2]),
        _ => (
            "run2 (VCAL to electrons)",
            [
                Line { slope: parameters.vcal_gain_layer1, offset: parameters.vcal_offset_layer1 },
                Line { slope: parameters.vcal_gain, offset: parameters.vcal_offset },
            ],
        ),
    };
    let reason = if automatic { "chosen by the gains" } else { "as set" };
    setup.note(format!(
        "pixel.charge_conversion: {choice}, {reason}; the maximum gain is {max_gain}"
    ));
    lines
}
