//! Tracking on the host.

mod conditions;
mod fit;
mod limits;
mod offsets;
mod parameters;
pub mod simulation;
mod tracks;
mod triplets;
mod vertices;

pub use parameters::TrackingParameters;
pub use tracks::Counts;

use crate::physics::track::Track;
use crate::physics::vertex::Vertex;
use cessy_core::{Graph, Parameters, Ptx, Result, System, Table};

const PTX: Ptx = Ptx { name: "tracking", text: include_str!("../../kernels.ptx") };
const HIT_COLUMNS: [&str; 6] = ["hit_0", "hit_1", "hit_2", "hit_3", "hit_4", "hit_5"];

/// Pixel tracks and vertices. It builds on the [`Pixel`](cessy_pixel::Pixel) system's hits.
pub struct Tracking;

impl System for Tracking {
    fn name(&self) -> &'static str {
        "tracking"
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        let parameters = parameters.section::<TrackingParameters>(self.name())?.checked()?;
        graph.conditions_from(move |setup, pixel| {
            setup.record_parameters("tracking", &parameters);
            Ok(conditions::TrackingConditions::new(pixel, &parameters))
        });
        graph.stage(tracks::TrackStage);
        graph.stage(vertices::VertexStage);

        let doc = "One row for each track that passes every cut, by the layer and azimuth of its second hit.";
        let hits = (
            "hits",
            "The rows of its hits among the event's `pixel_rechits`, from the inside out.",
        );
        graph.table::<Table<Track>>("pixel_tracks", doc).list(hits, "n_hits", &HIT_COLUMNS);
        graph.table::<Table<Vertex>>(
            "pixel_vertices",
            "One row for each vertex, by falling `sum_pt2`.",
        );
        graph.table::<Table<Counts>>("pixel_track_counts", "One row for each event.");
        Ok(())
    }
}
