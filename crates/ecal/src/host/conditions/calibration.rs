//! What turns counts into GeV and ns.

use super::CrystalList;
use super::files::{self, LaserRegion};
use crate::EcalParameters;
use crate::physics::rechit::Calibration;
use cessy_core::{Array, Result, Setup, ensure, product};
use cessy_lane::Record;
use std::sync::Arc;

product! {
    /// The conditions and parameters of the rechits.
    pub struct Calibrations<M> {
        /// A [`Calibration`] by crystal.
        pub crystals: Array<Record<16>, M>,
        /// In the order of the file.
        pub regions: Arc<Vec<LaserRegion>>,
    }
}

impl Calibrations {
    pub fn load(
        setup: &mut Setup,
        list: &CrystalList,
        parameters: &EcalParameters,
    ) -> Result<Self> {
        let file = setup.read(files::LASER_INTERVALS)?;
        let (regions, mut places) = (file.rows::<LaserRegion>()?, [None; 1 << u8::BITS]);
        for (place, region) in regions.iter().enumerate() {
            let known = places[usize::from(region.laser_region)].replace(place as f32);
            ensure!(file, known.is_none(), "laser_region {} occurs twice", region.laser_region);
        }
        let crystals = list.table(|row| {
            let missing = || {
                file.error(format!(
                    "laser_region {} of det_id {} is missing",
                    row.laser_region, row.det_id
                ))
            };
            let calibration = Calibration {
                adc_to_gev: list.constants[row.part()].adc_to_gev,
                intercalibration: row.intercalibration,
                time_offset: list.time_offset(row),
                alpha: row.laser_alpha,
                reference: row.laser_reference,
                laser: [row.laser_p1, row.laser_p2, row.laser_p3],
                linear: [row.linear_p1, row.linear_p2, row.linear_p3],
                region: places[usize::from(row.laser_region)].ok_or_else(missing)?,
                limits: parameters.laser_limits()[row.part()],
                excluded: u8::from(parameters.excluded_status.contains(&row.status_code())).into(),
            };
            Ok(calibration.to_record())
        })?;
        Ok(Self { crystals, regions: Arc::new(regions) })
    }
}
