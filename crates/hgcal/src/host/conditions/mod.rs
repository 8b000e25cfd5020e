//! The conditions, compiled into constants for each kind of cell.

pub(super) mod file;

use crate::physics::cell::{
    CE_E, CE_H_SCINTILLATOR, CE_H_SILICON, Cell, Constants, KINDS, TYPE_VALUES,
};
use crate::physics::hit::TimeResolution;
use cessy_core::{Array, Result, Setup, product};
use cessy_lane::Record;
use file::{Contents, Electronics};
use std::sync::Arc;

product! {
    /// The conditions, as the loops want them.
    pub struct HgcalConditions<M> {
        /// By [`Cell::kind`], and zeros for kinds that do not exist.
        pub constants: Array<Record<16>, M>,
        pub resolution: Arc<TimeResolution>,
        pub extent: Arc<Extent>,
    }
}

/// Which cells the conditions cover.
#[derive(Clone, Copy)]
pub struct Extent {
    ce_e_layers: i32,
    ce_h_layers: i32,
    ce_e_types: i32,
    ce_h_types: i32,
}

impl Extent {
    /// The numbers of layers and of sensor types in a section; none in another detector.
    #[inline(always)]
    pub fn of(self, section: i32) -> (i32, i32) {
        let layers = if section == CE_E { self.ce_e_layers } else { self.ce_h_layers };
        let silicon_types = if section == CE_E { self.ce_e_types } else { self.ce_h_types };
        let types = if section == CE_H_SCINTILLATOR { TYPE_VALUES } else { silicon_types };
        (if (CE_E..=CE_H_SCINTILLATOR).contains(&section) { layers } else { 0 }, types)
    }

    #[inline(always)]
    pub fn covers(self, cell: Cell<i32>) -> bool {
        let (layers, types) = self.of(cell.section);
        (cell.layer >= 1) & (cell.layer <= layers) & (cell.sensor < types)
    }
}

/// One type of sensor with its electronics. In scintillator the unit of charge is the MIP.
pub struct Sensor {
    pub electronics: Electronics,
    pub charge_per_mip: f64,
    pub noise: f64,
    pub efficiency: f64,
    pub thickness_correction: f64,
}

impl Contents {
    pub fn extent(&self) -> Extent {
        Extent {
            ce_e_layers: self.ce_e_layers.into(),
            ce_h_layers: self.layer_weights_mev.len() as i32 - 1 - i32::from(self.ce_e_layers),
            ce_e_types: self.ce_e.fc_per_mip.len() as i32,
            ce_h_types: self.ce_h_silicon.fc_per_mip.len() as i32,
        }
    }

    pub fn sensor(&self, cell: Cell<i32>) -> Sensor {
        let (silicon, tiles, sensor) = (
            if cell.section == CE_E { &self.ce_e } else { &self.ce_h_silicon },
            &self.ce_h_scintillator,
            cell.sensor as usize,
        );
        match cell.section {
            CE_H_SCINTILLATOR => Sensor {
                electronics: tiles.electronics(),
                charge_per_mip: 1.0,
                noise: tiles.noise_mip,
                efficiency: 1.0,
                thickness_correction: tiles.thickness_correction,
            },
            _ => Sensor {
                electronics: silicon.electronics(),
                charge_per_mip: silicon.fc_per_mip[sensor],
                noise: silicon.noise_fc[sensor],
                efficiency: silicon.charge_collection_efficiency[sensor],
                thickness_correction: silicon.thickness_correction[sensor],
            },
        }
    }

    /// Each number is rounded to single precision where CMSSW does so.
    pub fn constants(&self, cell: Cell<i32>) -> Constants<f32> {
        let Sensor { electronics, charge_per_mip, noise, efficiency, thickness_correction } =
            self.sensor(cell);
        let earlier_layers = if cell.section == CE_E { 0 } else { self.ce_e_layers.into() };
        let weight = self.layer_weights_mev[earlier_layers + cell.layer as usize] as f32;
        let [adc_step, tot_step] = electronics.steps();
        let [tot_step, tot_start] = match electronics.has_tot {
            true => {
                [tot_step, electronics.tot_start()].map(|charge| (charge / charge_per_mip) as f32)
            }
            false => [0.0; 2],
        };
        let thickness = 1.0 / thickness_correction;
        let correction = thickness / f64::from(efficiency as f32);
        let noise_gev = (0.001 * f64::from(weight) * thickness * noise / charge_per_mip) as f32;
        Constants {
            adc_step: (adc_step / charge_per_mip).into(),
            tot_step,
            tot_start,
            time_step: electronics.toa_lsb_ns.into(),
            time_start: (-electronics.tof_delay_ns).into(),
            weight,
            correction: correction.into(),
            significance: (correction / f64::from(noise_gev)).into(),
            has_time_error: u8::from(cell.section != CE_H_SCINTILLATOR).into(),
        }
    }
}

impl HgcalConditions {
    pub fn load(setup: &mut Setup) -> Result<Self> {
        let contents = Contents::parse(&setup.read(file::NAME)?)?;
        let (extent, mut constants) = (contents.extent(), Array::zeros(KINDS));
        // Nothing else shows a list of weights that is too long.
        let Extent { ce_e_layers, ce_h_layers, .. } = extent;
        setup.note(format!(
            "{}: `layer_weights_mev` gives {ce_e_layers} layers to CE-E and {ce_h_layers} to CE-H",
            file::NAME
        ));
        for section in [CE_E, CE_H_SILICON, CE_H_SCINTILLATOR] {
            let (layers, types) = extent.of(section);
            for cell in (0..types)
                .flat_map(|sensor| (1..=layers).map(move |layer| Cell { section, sensor, layer }))
            {
                constants[cell.kind() as usize] = contents.constants(cell).to_record();
            }
        }
        let time = &contents.time_error;
        let resolution = TimeResolution {
            min_signal_over_noise: time.min_signal_over_noise as f32,
            max_signal_over_noise: time.max_signal_over_noise as f32,
            noise_term: time.noise_term_ns as f32,
            constant_term: time.constant_term_ns as f32,
        };
        Ok(Self { constants, resolution: Arc::new(resolution), extent: Arc::new(extent) })
    }
}
