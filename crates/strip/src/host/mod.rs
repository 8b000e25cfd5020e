//! The strip system on the host.

mod cluster;
mod conditions;
mod frame;
mod parameters;
pub mod simulation;
mod tables;
mod unpack;

pub use cluster::Clusters;
pub use conditions::{Constants, StripConditions};
pub use frame::WordOrder;
pub use parameters::StripParameters;
pub use unpack::Channels;

use crate::physics::channel::Digi;
use crate::physics::fault::{DataError, REASONS};
use cessy_core::{Array, Graph, Parameters, Ptx, Result, System, Table};
use std::ops::RangeInclusive;

const PTX: Ptx = Ptx { name: "strip", text: include_str!("../../kernels.ptx") };
const DET_ID: (&str, &str) = ("det_id", "CMS's identifier of the module.");
const FED_IDS: RangeInclusive<u16> = 50..=489;

fn det_ids(conditions: &StripConditions) -> Array<u32> {
    conditions.constants.det_ids.clone()
}

/// The silicon strip tracker.
pub struct Strip;

impl System for Strip {
    fn name(&self) -> &'static str {
        "strip"
    }

    fn feds(&self) -> RangeInclusive<u16> {
        FED_IDS
    }

    fn conditions_files(&self) -> &'static [&'static str] {
        &[conditions::FILE]
    }

    fn default_tables(&self) -> &'static [&'static str] {
        &["strip_clusters", "strip_errors"]
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        let parameters = parameters.section::<StripParameters>(self.name())?.checked()?;
        graph.conditions(move |setup| StripConditions::load(setup, parameters));
        graph.cabling(self, StripConditions::coverage);
        graph.stage(unpack::ChannelStage);
        graph.stage(cluster::ClusterStage);
        graph.stage(tables::DigiStage);
        graph.stage(tables::ErrorStage);

        let amplitudes =
            ("amplitudes", "One byte for each strip, after gain. 254 and 255 mean saturation.");
        graph
            .table::<Clusters>(
                "strip_clusters",
                "One row for each cluster, by `det_id` and first strip.",
            )
            .lookup(DET_ID, "module", det_ids)
            .hide("module")
            .bytes::<Clusters>(
                amplitudes,
                "size",
                |host| &host.amplitudes,
                |device| &device.amplitudes,
            );
        let doc = "One row for each sample of a good module, by `det_id` and strip.";
        graph
            .table::<Table<Digi>>("strip_digis", doc)
            .lookup(DET_ID, "module", det_ids)
            .hide("module");
        let doc =
            "One row for each dropped FED, skipped channel and cut-short run, by FED and channel.";
        graph.table::<Table<DataError>>("strip_errors", doc).text(
            ("reason", "The reason, in words."),
            "code",
            REASONS,
        );
        Ok(())
    }
}
