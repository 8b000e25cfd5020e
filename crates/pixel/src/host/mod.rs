//! The pixel system on the host.

mod cluster;
mod conditions;
mod counts;
mod frame;
mod hits;
mod index;
mod parameters;
pub mod simulation;
mod tables;
mod unpack;

pub use cluster::{Clusters, WordClusters};
pub use conditions::{Constants, PixelConditions};
pub use counts::Counts;
pub use hits::Hits;
pub use index::EventIndex;
pub use parameters::{ChargeConversion, PixelParameters};
pub use unpack::Unpacked;

use crate::physics::digi::{DataError, Digi};
use cessy_core::{Graph, Parameters, Ptx, Result, System, Table};
use std::ops::RangeInclusive;

const PTX: Ptx = Ptx { name: "pixel", text: include_str!("../../kernels.ptx") };
const DET_ID: (&str, &str) = ("det_id", "CMS's identifier of the module.");

/// The Phase-1 pixel detector.
pub struct Pixel;

impl System for Pixel {
    fn name(&self) -> &'static str {
        "pixel"
    }

    fn feds(&self) -> RangeInclusive<u16> {
        conditions::cabling::FED_IDS
    }

    fn conditions_files(&self) -> &'static [&'static str] {
        &conditions::FILES
    }

    fn default_tables(&self) -> &'static [&'static str] {
        &["pixel_rechits", "pixel_errors"]
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        let parameters = parameters.section::<PixelParameters>(self.name())?.checked()?;
        graph.conditions(move |setup| PixelConditions::load(setup, parameters));
        graph.cabling(self, PixelConditions::coverage);
        graph.stage(unpack::UnpackStage);
        graph.stage(cluster::ClusterStage);
        graph.stage(hits::HitStage);
        graph.stage(tables::DigiStage);
        graph.stage(tables::ErrorStage);
        graph.host_stage(counts::CountStage);

        let det_ids = |conditions: &PixelConditions| conditions.constants.det_ids.clone();
        let doc = "One row for each cluster that passes the charge cut, by module and then by the \
                   position of the cluster's first word.";
        graph.table::<Hits>("pixel_rechits", doc).lookup(DET_ID, "module", det_ids);
        let doc = "One row for each pixel, in readout order.";
        graph.table::<Table<Digi>>("pixel_digis", doc).lookup(DET_ID, "module", det_ids);
        let doc = "One row for each fault in the raw data, in readout order.";
        graph.table::<Table<DataError>>("pixel_errors", doc);
        graph.table::<Table<Counts>>("pixel_counts", "One row for each event.");
        Ok(())
    }
}
