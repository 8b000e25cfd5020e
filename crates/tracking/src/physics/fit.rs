//! The broken-line fit: a circle in x-y and a line in path-z, each with a kink at every inner hit.
//!
//! Both are small corrections to a helix through three of the hits. Their parameters are the track's
//! offset and direction before its first kink, and for the circle a change of curvature.

use super::circle::{Arc, Foot, Perigee, Vector, difference, left, mix, normalise};
pub use super::least_squares::POINTS;
use super::least_squares::{Column, Errors, Shifts, dot};
use cessy_lane::math::{atan2, log2};
use cessy_lane::{Arithmetic, Float, Lane, Lanes, select, unroll};
use core::f32::consts::LN_2;

/// Radiation lengths per cm of path, as if the material were spread evenly.
const DENSITY: f32 = 0.06 / 16.0;
/// Highland's 13.6 MeV squared, times a factor for how the material really lies.
const SCATTERING: f32 = 0.7 * 0.0136 * 0.0136;
/// A stiffer track scatters as if it had this pt.
const MAX_SCATTERING_PT: f32 = 20.0;

/// A hit with its errors.
#[derive(Clone, Copy)]
pub struct Measurement<L: Lanes> {
    /// x, y and z.
    pub position: [L::Float; 3],
    /// The directions of its module's x and y.
    pub axes: [[L::Float; 3]; 2],
    /// Along those.
    pub variances: [L::Float; 2],
}

impl<L: Lanes> Measurement<L> {
    #[inline(always)]
    fn xy(&self) -> Vector<L> {
        [self.position[0], self.position[1]]
    }

    #[inline(always)]
    fn variance_along(&self, direction: [L::Float; 3]) -> L::Float {
        let (x, y) =
            (dot::<L, 3>(&self.axes[0], &direction), dot::<L, 3>(&self.axes[1], &direction));
        x * x * self.variances[0] + y * y * self.variances[1]
    }
}

/// The result, as in the columns of a [`Track`](super::track::Track).
#[expect(missing_docs)]
pub struct Helix<L: Lanes> {
    pub q_over_pt: L::Float,
    pub eta: L::Float,
    pub phi: L::Float,
    pub tip: L::Float,
    pub zip: L::Float,
    pub chi2: L::Float,
    /// Of `phi`, `tip`, `q_over_pt`, `cot_theta` and `zip`.
    pub variances: [L::Float; 5],
    /// `phi` with `tip` and `q_over_pt`, `tip` with `q_over_pt`, and `cot_theta` with `zip`.
    pub covariances: [L::Float; 4],
}

/// The hits against the helix through three of them.
struct Seed<'a, L: Lanes> {
    lanes: L,
    hits: &'a [Measurement<L>; POINTS],
    has_fourth: L::Mask,
    arc: Arc<L>,
    feet: [Foot<L>; POINTS],
    /// Of the helix's angle to the x-y plane.
    sine: L::Float,
    cosine: L::Float,
    /// In space, from the first hit.
    paths: Column<L>,
    /// The variance of the angle that each stretch between two hits adds, as seen in x-y.
    scattering: [L::Float; POINTS - 1],
}

/// Fits four hits. A track of three repeats its last. `gev_per_cm` is the pt of a radius of 1 cm.
#[inline(always)]
pub fn fit<L: Lanes>(
    lanes: L,
    hits: &[Measurement<L>; POINTS],
    has_fourth: L::Mask,
    gev_per_cm: f32,
) -> Helix<L> {
    let seed = Seed::new(lanes, hits, has_fourth, gev_per_cm);
    let (circle, across, circle_chi2) = seed.fit_circle();
    let ([cot_theta, zip], along, line_chi2) = seed.fit_line();
    let per_gev = 1.0 / gev_per_cm;
    let [eta] = log2(lanes, [cot_theta.abs() + (cot_theta * cot_theta + 1.0).sqrt()]);
    Helix {
        q_over_pt: circle.curvature * per_gev,
        eta: select(cot_theta.is_lt(0.0), -eta, eta) * LN_2,
        phi: atan2(lanes, circle.direction[1], circle.direction[0]),
        tip: circle.distance,
        zip,
        chi2: (circle_chi2 + line_chi2)
            * select(has_fourth, lanes.float(1.0 / 3.0), lanes.float(1.0)),
        variances: [
            across.covariance(0, 0),
            across.covariance(1, 1),
            across.covariance(2, 2) * (per_gev * per_gev),
            along.covariance(0, 0),
            along.covariance(1, 1),
        ],
        covariances: [
            across.covariance(0, 1),
            across.covariance(0, 2) * per_gev,
            across.covariance(1, 2) * per_gev,
            along.covariance(0, 1),
        ],
    }
}

impl<'a, L: Lanes> Seed<'a, L> {
    #[inline(always)]
    fn new(
        lanes: L,
        hits: &'a [Measurement<L>; POINTS],
        has_fourth: L::Mask,
        gev_per_cm: f32,
    ) -> Self {
        let ([x1, y1], [x2, y2]) = (hits[1].xy(), hits[2].xy());
        let middle = [select(has_fourth, x2, x1), select(has_fourth, y2, y1)];
        let arc = Arc::<L>::through(hits[0].xy(), middle, hits[3].xy());
        let mut feet = [arc.foot(lanes, hits[0].xy()); POINTS];
        unroll!(I < 4 => if I > 0 { feet[I] = arc.foot(lanes, hits[I].xy()) });
        let ([cosine, sine], _) =
            normalise::<L>([feet[3].path, hits[3].position[2] - hits[0].position[2]]);

        let mut paths = [sine; POINTS];
        for i in 0..POINTS {
            paths[i] = cosine * feet[i].path + sine * (hits[i].position[2] - hits[0].position[2]);
        }
        let mut scattering = [sine; POINTS - 1];
        for i in 0..POINTS - 1 {
            scattering[i] = (paths[i + 1] - paths[i]).abs() * DENSITY;
        }
        let inverse_pt =
            (arc.curvature.abs() * (1.0 / gev_per_cm)).at_least(1.0 / MAX_SCATTERING_PT);
        let logarithms = log2(lanes, scattering);
        for i in 0..POINTS - 1 {
            let angle = inverse_pt * (logarithms[i] * (0.038 * LN_2) + 1.0);
            scattering[i] = scattering[i] * angle * angle * SCATTERING;
        }
        Self { lanes, hits, has_fourth, arc, feet, sine, cosine, paths, scattering }
    }

    /// The errors of points at `paths`. A kink takes the scattering of the stretches on both its sides.
    #[inline(always)]
    fn errors(&self, paths: &Column<L>, variances: &Column<L>, projection: L::Float) -> Errors<L> {
        let [a, b, c] = self.scattering;
        Errors::new(
            self.lanes,
            paths,
            variances,
            [(a + b) * projection, (b + c) * projection],
            self.has_fourth,
        )
    }

    /// The circle at the beam line, with its errors and chi2.
    #[inline(always)]
    fn fit_circle(&self) -> (Perigee<L>, Shifts<L, 3, 4>, L::Float) {
        let (lanes, feet, seed_curvature) = (self.lanes, &self.feet, self.arc.curvature);
        let (zero, one) = (lanes.float(0.0), lanes.float(1.0));
        let ([mut paths, mut offsets, mut variances], mut shapes) =
            ([[zero; POINTS]; 3], [[zero; POINTS]; 3]);
        unroll!(I < 4 => {
            let (Foot { path, offset, tangent }, share) = (feet[I], feet[I].path / feet[1].path);
            let [x, y] = left::<L>(tangent);
            (paths[I], offsets[I], variances[I]) = (path, offset, self.hits[I].variance_along([x, y, zero]));
            (shapes[0][I], shapes[1][I], shapes[2][I]) = (one - share, share, (feet[1].path - path) * path * 0.5);
        });
        let solution = self.errors(&paths, &variances, one).fit(lanes, shapes, offsets);

        let first = mix::<L>(
            one,
            self.hits[0].xy(),
            solution.values[0] - offsets[0],
            left::<L>(feet[0].tangent),
        );
        let second = mix::<L>(
            one,
            self.hits[1].xy(),
            solution.values[1] - offsets[1],
            left::<L>(feet[1].tangent),
        );
        let chord = difference::<L>(second, first);
        let (direction, length) = normalise::<L>(chord);
        let sine = seed_curvature * length * 0.5;
        let cosine = (one - sine * sine).sqrt();
        let distance = -sine * length * 0.5 / (cosine + 1.0);
        let mut circle =
            Perigee::<L> { direction, distance, curvature: seed_curvature + solution.values[2] };

        // These are Patatrack's derivatives, so that the errors are its errors. The exact ones would take
        // the difference of the offsets for the azimuth, and their mean for the distance.
        let mut shifts = solution.shifts(lanes);
        shifts.transform(&[[cosine / length, cosine / length, zero], [zero; 3], [zero, zero, one]]);
        shifts.transform(&circle.move_back(lanes, [chord[0] * 0.5, chord[1] * 0.5]));
        shifts.0[3] = ([one, zero, zero], self.scattering[0]);
        shifts.transform(&circle.move_back(lanes, first));
        (circle, shifts, solution.chi2)
    }

    /// `cot_theta` and `zip`, with their errors and chi2.
    #[inline(always)]
    fn fit_line(&self) -> ([L::Float; 2], Shifts<L, 2, 3>, L::Float) {
        let (lanes, sine, cosine, paths) = (self.lanes, self.sine, self.cosine, &self.paths);
        let (zero, one, first_z) = (lanes.float(0.0), lanes.float(1.0), self.hits[0].position[2]);
        // As in Patatrack, the hits' errors are projected on the clockwise tangent for either charge.
        let lean = select(self.arc.curvature.is_lt(0.0), sine, -sine);
        let [mut offsets, mut variances] = [[zero; POINTS]; 2];
        unroll!(I < 4 => {
            let (hit, Foot { path, tangent: [x, y], .. }) = (&self.hits[I], self.feet[I]);
            offsets[I] = cosine * (hit.position[2] - first_z) - sine * path;
            variances[I] = hit.variance_along([lean * x, lean * y, cosine]);
        });
        let solution = self.errors(paths, &variances, cosine * cosine).fit(
            lanes,
            [[one; POINTS], *paths],
            offsets,
        );

        let ([offset, slope], back) = (solution.values, self.arc.foot(lanes, [zero; 2]).path);
        let scale = one / (cosine - slope * sine);
        let rise = (offset + back * (sine + slope * cosine)) * scale;
        let mut shifts = solution.shifts(lanes);
        shifts.0[2] = ([zero, one], self.scattering[0] * cosine * cosine);
        shifts.transform(&[[zero, scale * scale], [scale, (cosine * back + sine * rise) * scale]]);
        ([(sine + slope * cosine) * scale, first_z + rise], shifts, solution.chi2)
    }
}
