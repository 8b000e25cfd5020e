//! Collision points along the beam. Sums run in the order of the tracks.

cessy_lane::columns! {
    /// Where a group of tracks starts.
    pub struct Vertex in VertexColumns {
        /// The position, less the beam spot's.
        z: f32 = "cm",
        /// One over the variance of `z`, scaled by `ndof / chi2`.
        weight: f32 = "1/cm^2",
        /// Of its tracks' `zip`.
        chi2: f32,
        /// The number of its tracks, less 1.
        ndof: i32,
        /// The sum of their squared `pt`.
        sum_pt2: f32 = "GeV^2",
    }
}

/// A track beyond this chi2 leaves its cluster, in the first fit and in the last.
const OUTLIER_CHI2: [f32; 2] = [50.0, 5000.0];
/// A vertex with this many degrees of freedom and this chi2 for each may be two.
const SPLIT_NDOF: i32 = 4;
const SPLIT_CHI2: f32 = 9.0;
/// It is, if the halves lie this many squared standard deviations apart.
const SPLIT_SEPARATION: f32 = 4.0;
const SPLIT_ROUNDS: u32 = 20;

/// Which tracks make vertices, and which of them are neighbours.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct VertexCuts {
    /// In GeV.
    pub min_pt: f32,
    /// Between neighbours.
    pub max_distance: f32,
    /// Likewise.
    pub max_chi2: f32,
    /// A track with a larger variance counts no neighbours.
    pub max_seed_variance: f32,
    /// What the densest track of a cluster needs.
    pub min_neighbours: u32,
}

/// What vertices need of a track.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Crossing {
    pub z: f32,
    pub variance: f32,
    pub pt: f32,
}

impl VertexCuts {
    /// Whether two tracks may come from one point.
    #[inline(always)]
    pub fn are_neighbours(&self, a: Crossing, b: Crossing) -> bool {
        let distance = (a.z - b.z).abs();
        (distance <= self.max_distance)
            & (distance * distance <= self.max_chi2 * (a.variance + b.variance))
    }
}

impl Crossing {
    #[inline(always)]
    fn chi2(self, z: f32) -> f32 {
        (self.z - z) * (self.z - z) / self.variance
    }
}

/// The weighted mean, and its weight.
#[inline(always)]
fn mean(tracks: impl Iterator<Item = Crossing>) -> (f32, f32) {
    let (sum, weight) = tracks
        .fold((0.0, 0.0), |(sum, weight), t| (sum + t.z / t.variance, weight + 1.0 / t.variance));
    (sum / weight, weight)
}

#[inline(always)]
fn fit(tracks: impl Iterator<Item = Crossing> + Clone, max_chi2: f32) -> Vertex {
    let (z, weight) = mean(tracks.clone());
    let mut vertex = Vertex { z, weight, chi2: 0.0, ndof: -1, sum_pt2: 0.0 };
    for track in tracks.filter(|track| track.chi2(z) <= max_chi2) {
        vertex.chi2 += track.chi2(z);
        vertex.sum_pt2 += track.pt * track.pt;
        vertex.ndof += 1;
    }
    if vertex.ndof > 0 && vertex.chi2 > 0.0 {
        vertex.weight *= vertex.ndof as f32 / vertex.chi2;
    }
    vertex
}

/// The one or two vertices of a cluster of tracks.
pub struct ClusterFit {
    first_z: f32,
    /// Tracks below it belong to the first vertex.
    border: f32,
    /// One without tracks has an `ndof` of -1.
    pub vertices: [Vertex; 2],
}

impl ClusterFit {
    /// Fits, drops outliers, splits the cluster if it is two, and fits again.
    #[inline(always)]
    pub fn of(tracks: impl Iterator<Item = Crossing> + Clone) -> Self {
        let whole = fit(tracks.clone(), OUTLIER_CHI2[0]);
        let kept = tracks.filter(move |track| track.chi2(whole.z) <= OUTLIER_CHI2[0]);
        let half = |border: f32, is_first: bool| {
            kept.clone().filter(move |track| (track.z < border) == is_first)
        };
        let mut border = f32::INFINITY;
        if whole.ndof >= SPLIT_NDOF && whole.chi2 >= SPLIT_CHI2 * whole.ndof as f32 {
            let (mut between, mut is_apart) = (whole.z, false);
            for _ in 0..SPLIT_ROUNDS {
                let ((low, low_weight), (high, high_weight)) =
                    (mean(half(between, true)), mean(half(between, false)));
                // An empty half gives NaN, which ends the search.
                is_apart = (high - low) * (high - low)
                    >= SPLIT_SEPARATION * (1.0 / low_weight + 1.0 / high_weight);
                let before = core::mem::replace(&mut between, 0.5 * (low + high));
                if between == before || between.is_nan() {
                    break;
                }
            }
            border = if is_apart { between } else { border };
        }
        let vertices =
            [fit(half(border, true), OUTLIER_CHI2[1]), fit(half(border, false), OUTLIER_CHI2[1])];
        Self { first_z: whole.z, border, vertices }
    }

    /// Which of the vertices a track of the cluster belongs to.
    #[inline(always)]
    pub fn vertex_of(&self, track: Crossing) -> Option<u32> {
        let (which, z) =
            if track.z < self.border { (0, self.vertices[0].z) } else { (1, self.vertices[1].z) };
        (track.chi2(self.first_z) <= OUTLIER_CHI2[0] && track.chi2(z) <= OUTLIER_CHI2[1])
            .then_some(which)
    }
}
