//! A fitted track, and the cuts on its quality.

use cessy_lane::math::polynomial;
use cessy_lane::{Arithmetic, Lane, Lanes, select};

cessy_lane::columns! {
    /// A helix, at its closest approach to the beam line.
    pub struct Track in TrackColumns {
        /// The transverse momentum.
        pt: f32 = "GeV",
        /// The pseudorapidity. `cot_theta` is its sinh.
        eta: f32,
        /// The azimuth of the momentum.
        phi: f32 = "rad",
        /// The signed distance from the beam line: the point is `tip` × (sin `phi`, -cos `phi`).
        tip: f32 = "cm",
        /// The z of that point, less the beam spot's.
        zip: f32 = "cm",
        /// +1 or -1.
        charge: i8 = "e",
        /// Per degree of freedom: 1 for three hits, else 3.
        chi2: f32,
        /// The variance of `phi`.
        phi_var: f32,
        /// The variance of `tip`.
        tip_var: f32 = "cm^2",
        /// The variance of `charge / pt`.
        q_over_pt_var: f32 = "1/GeV^2",
        /// The variance of `cot_theta`.
        cot_theta_var: f32,
        /// The variance of `zip`.
        zip_var: f32 = "cm^2",
        /// A covariance. Those between the first three parameters and the last two are 0.
        phi_tip_cov: f32 = "cm",
        /// A covariance.
        phi_q_over_pt_cov: f32 = "1/GeV",
        /// A covariance.
        tip_q_over_pt_cov: f32 = "cm/GeV",
        /// A covariance.
        cot_theta_zip_cov: f32 = "cm",
        /// The row of its vertex among the event's, or -1.
        vertex: i32,
        /// How many hits it has, 3 to 6.
        n_hits: u8,
        /// Its first hit.
        hit_0: u32,
        /// Its second hit.
        hit_1: u32,
        /// Its third hit.
        hit_2: u32,
        /// Its fourth hit, or 0.
        hit_3: u32,
        /// Its fifth hit, or 0.
        hit_4: u32,
        /// Its sixth hit, or 0.
        hit_5: u32,
    }
}

impl Track {
    /// The numbers of its hits within the event, from the inside out.
    pub fn hits(&self) -> impl Iterator<Item = u32> + use<> {
        let Self { hit_0, hit_1, hit_2, hit_3, hit_4, hit_5, .. } = *self;
        [hit_0, hit_1, hit_2, hit_3, hit_4, hit_5].into_iter().take(self.n_hits.into())
    }
}

/// What a fitted track must pass. Each pair is for three hits and for more.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[expect(missing_docs)]
pub struct QualityCuts {
    pub min_pt: [f32; 2],
    pub max_tip: [f32; 2],
    pub max_zip: f32,
    /// A factor on the limit of chi2.
    pub chi2_scale: f32,
}

impl QualityCuts {
    /// False for a fit that failed with NaN.
    #[inline(always)]
    pub fn accept<L: Lanes>(
        &self,
        lanes: L,
        is_triplet: L::Mask,
        [pt, tip, zip, chi2]: [L::Float; 4],
    ) -> L::Mask {
        /// The limit of three times chi2 rises with pt, up to 10 GeV.
        const CHI2_LIMIT: [f32; 4] = [0.6817778, 0.7460958, -0.08035491, 0.00315399];
        let [limit] = polynomial(lanes, CHI2_LIMIT, [pt.at_most(10.0)]);
        let min_pt = select(is_triplet, lanes.float(self.min_pt[0]), lanes.float(self.min_pt[1]));
        let max_tip =
            select(is_triplet, lanes.float(self.max_tip[0]), lanes.float(self.max_tip[1]));
        (chi2 * 3.0).is_lt(limit * self.chi2_scale)
            & pt.is_gt(min_pt)
            & tip.abs().is_lt(max_tip)
            & zip.abs().is_lt(self.max_zip)
    }
}
