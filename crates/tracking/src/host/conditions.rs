//! The parameters and the geometry, as the passes want them.

use super::TrackingParameters;
use crate::physics::doublet::{FIRST_DISC, LAYER_PAIRS, PairCuts};
use crate::physics::track::QualityCuts;
use crate::physics::triplet::TripletCuts;
use crate::physics::vertex::VertexCuts;
use cessy_core::{Array, product};
use cessy_lane::Record;
use cessy_pixel::PixelConditions;
use cessy_pixel::physics::topology::LAYERS;
use std::sync::Arc;

/// The pt in GeV of a radius of 1 cm, per tesla: in the fit, and in the doublets' cut. These are
/// Patatrack's two values.
const GEV_PER_CM: f32 = 0.011425697 / 3.8;
const DOUBLET_GEV_PER_CM: f32 = 1.0 / (87.78 * 3.8);
/// In eighths of a pixel, by the inner layer: the shortest cluster on the way to a disc, and how far
/// it may be from the next one in the barrel.
const MIN_SIZES: [i32; 3] = [36, 28, 0];
const BARREL_SIZE_DIFFERENCES: [i32; 3] = [28, 20, 20];
/// How far it may be from its prediction on the way to a disc.
const FORWARD_SIZE_DIFFERENCE: i32 = 20;

product! {
    pub(super) struct TrackingConditions<M> {
        /// See [`Search`](crate::kernels::points::Search).
        pub pairs: Array<PairCuts, M>,
        pub pair_starts: Array<u32, M>,
        /// By module, the directions of its x and y.
        pub axes: Array<Record<16>, M>,
        pub cuts: Arc<Cuts>,
    }
}

pub(super) struct Cuts {
    pub triplet: TripletCuts,
    pub fishbone: bool,
    pub quality: QualityCuts,
    pub vertex: VertexCuts,
    pub gev_per_cm: f32,
}

fn pair_cuts(parameters: &TrackingParameters, pair: usize) -> PairCuts {
    let (inner, outer, _) = LAYER_PAIRS[pair];
    let (min_size, max_size_difference) = match parameters.cluster_size_cuts && inner < FIRST_DISC {
        false => (0, i32::MAX),
        true if outer < FIRST_DISC => (0, BARREL_SIZE_DIFFERENCES[inner as usize]),
        true => (MIN_SIZES[inner as usize], FORWARD_SIZE_DIFFERENCE),
    };
    let min_diameter = 2.0 * parameters.doublet_min_pt / (DOUBLET_GEV_PER_CM * parameters.field);
    PairCuts {
        inner,
        outer,
        phi_window: parameters.phi_window[pair].into(),
        z_range: [parameters.min_z[pair], parameters.max_z[pair]],
        max_dr: parameters.max_dr[pair],
        max_z0: parameters.doublet_max_z0,
        min_diameter_squared: min_diameter * min_diameter,
        min_size,
        max_size_difference,
    }
}

impl TrackingConditions {
    pub fn new(pixel: &PixelConditions, parameters: &TrackingParameters) -> Self {
        let all = || (0..LAYER_PAIRS.len()).map(|pair| pair_cuts(parameters, pair));
        let (mut pairs, mut pair_starts) = (Vec::new(), vec![0]);
        for layer in 0..LAYERS as u32 {
            let inwards = Vec::from_iter(all().filter(|cuts| cuts.outer == layer));
            let outwards = Vec::from_iter(all().filter(|cuts| cuts.inner == layer));
            let is_middle = !inwards.is_empty() && !outwards.is_empty();
            for side in [inwards, outwards] {
                pairs.extend(side.into_iter().filter(|_| is_middle));
                pair_starts.push(pairs.len() as u32);
            }
        }
        let axes =
            pixel.modules.iter().map(|module| Record::new(module.rotation.into_iter().flatten()));
        let cuts = Cuts {
            triplet: TripletCuts {
                max_kink: [parameters.max_kink_barrel, parameters.max_kink_forward],
                max_dca: [parameters.max_dca_inner, parameters.max_dca_outer],
                max_curvature: parameters.max_curvature,
            },
            fishbone: parameters.fishbone,
            quality: QualityCuts {
                min_pt: [parameters.triplet_min_pt, parameters.min_pt],
                max_tip: [parameters.triplet_max_tip, parameters.max_tip],
                max_zip: parameters.max_zip,
                chi2_scale: parameters.chi2_scale,
            },
            vertex: VertexCuts {
                min_pt: parameters.vertex_min_pt,
                max_distance: parameters.vertex_max_distance,
                max_chi2: parameters.vertex_max_chi2,
                max_seed_variance: parameters.vertex_max_seed_error.powi(2),
                min_neighbours: parameters.vertex_min_neighbours,
            },
            gev_per_cm: GEV_PER_CM * parameters.field,
        };
        Self {
            pairs: pairs[..].into(),
            pair_starts: pair_starts[..].into(),
            axes: Vec::from_iter(axes)[..].into(),
            cuts: Arc::new(cuts),
        }
    }
}
