//! The `tracking` section of the parameters.

use crate::physics::doublet::LAYER_PAIRS;
use cessy_core::{Result, check_range};
use serde::{Deserialize, Serialize};

const PAIRS: usize = LAYER_PAIRS.len();

/// What `--set tracking.<name>=` changes, in cm and GeV. The defaults are Patatrack's.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrackingParameters {
    /// The magnetic field, in tesla.
    pub field: f32,
    /// For each pair of layers, the largest difference in `iphi`.
    pub phi_window: [u16; PAIRS],
    /// Likewise, the lowest z of the inner hit.
    pub min_z: [f32; PAIRS],
    /// Likewise, the highest.
    pub max_z: [f32; PAIRS],
    /// Likewise, the largest difference in r.
    pub max_dr: [f32; PAIRS],
    /// The lowest pt that a doublet may suggest.
    pub doublet_min_pt: f32,
    /// How far from the beam spot a doublet may point.
    pub doublet_max_z0: f32,
    /// Whether a doublet's cluster lengths must fit its direction.
    pub cluster_size_cuts: bool,
    /// A triplet's largest kink in r-z, with its middle hit in the barrel.
    pub max_kink_barrel: f32,
    /// The same in a disc.
    pub max_kink_forward: f32,
    /// A triplet's largest curvature, in 1/cm.
    pub max_curvature: f32,
    /// How far from the beam a triplet may pass that starts in the first layer.
    pub max_dca_inner: f32,
    /// The same for the others.
    pub max_dca_outer: f32,
    /// Whether to drop doublets that overlapping modules repeat.
    pub fishbone: bool,
    /// A factor on the limit of a track's chi2.
    pub chi2_scale: f32,
    /// For a track of three hits.
    pub triplet_min_pt: f32,
    /// Likewise.
    pub triplet_max_tip: f32,
    /// For a longer track.
    pub min_pt: f32,
    /// Likewise.
    pub max_tip: f32,
    /// For every track.
    pub max_zip: f32,
    /// What a track of four or more hits needs to join a vertex.
    pub vertex_min_pt: f32,
    /// The largest distance in z between neighbouring tracks.
    pub vertex_max_distance: f32,
    /// The same, squared and in units of its variance.
    pub vertex_max_chi2: f32,
    /// A track with a larger error of `zip` cannot start a vertex.
    pub vertex_max_seed_error: f32,
    /// The neighbours that it needs for that.
    pub vertex_min_neighbours: u32,
}

impl Default for TrackingParameters {
    fn default() -> Self {
        Self {
            field: 3.8,
            phi_window: [
                522, 730, 730, 522, 626, 626, 522, 522, 626, 626, 626, 522, 522, 522, 522, 522,
                522, 522, 522,
            ],
            min_z: [
                -20, 0, -30, -22, 10, -30, -70, -70, -22, 15, -30, -70, -70, -20, -22, 0, -30, -70,
                -70,
            ]
            .map(|cm: i8| cm.into()),
            max_z: [20, 30, 0, 22, 30, -10, 70, 70, 22, 30, -15, 70, 70, 20, 22, 30, 0, 70, 70]
                .map(|cm: i8| cm.into()),
            max_dr: [20, 9, 9, 20, 7, 7, 5, 5, 20, 6, 6, 5, 5, 20, 20, 9, 9, 9, 9]
                .map(|cm: i8| cm.into()),
            doublet_min_pt: 0.5,
            doublet_max_z0: 12.0,
            cluster_size_cuts: true,
            max_kink_barrel: 0.002 / 0.9,
            max_kink_forward: 0.003 / 0.9,
            max_curvature: 0.03284072,
            max_dca_inner: 0.15,
            max_dca_outer: 0.25,
            fishbone: true,
            chi2_scale: 30.0,
            triplet_min_pt: 0.5,
            triplet_max_tip: 0.3,
            min_pt: 0.3,
            max_tip: 0.5,
            max_zip: 12.0,
            vertex_min_pt: 0.5,
            vertex_max_distance: 0.07,
            vertex_max_chi2: 9.0,
            vertex_max_seed_error: 0.01,
            vertex_min_neighbours: 2,
        }
    }
}

impl TrackingParameters {
    pub(super) fn checked(self) -> Result<Self> {
        macro_rules! check {
            ($range:expr; $($name:ident $([$pair:ident])?),+) => {
                $(check_range(concat!("tracking.", stringify!($name)), self.$name$([$pair])?, $range)?;)+
            };
        }
        for pair in 0..PAIRS {
            check!(0..=8192; phi_window[pair]);
            check!(-1e3..=1e3; min_z[pair], max_z[pair], max_dr[pair]);
        }
        check!(0.1..=100.0; field);
        check!(0.0..=1e3; doublet_min_pt, doublet_max_z0, max_kink_barrel, max_kink_forward);
        check!(0.0..=1e3; max_curvature, max_dca_inner, max_dca_outer, triplet_min_pt);
        check!(0.0..=1e3; triplet_max_tip, min_pt, max_tip, max_zip);
        check!(0.0..=1e3; vertex_min_pt, vertex_max_distance, vertex_max_seed_error);
        check!(0.0..=1e9; chi2_scale, vertex_max_chi2);
        check!(1..=u32::MAX; vertex_min_neighbours);
        Ok(self)
    }
}
