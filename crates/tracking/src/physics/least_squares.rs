//! A small linear fit to four points of a track that scatters at the middle two.

use cessy_lane::{Lanes, select};

/// Points in a fit. A track of three hits gives the last no weight.
pub const POINTS: usize = 4;

pub type Column<L> = [<L as Lanes>::Float; POINTS];

/// The errors of the points.
pub struct Errors<L: Lanes> {
    /// The third point's share in the error of the fourth, through the first kink.
    coupling: L::Float,
    /// Once that share is taken out, the errors are independent and have these weights.
    weights: Column<L>,
}

/// The best `P` parameters.
pub struct Solution<L: Lanes, const P: usize> {
    pub values: [L::Float; P],
    pub chi2: L::Float,
    /// Independent shifts of all parameters, and the variance of each.
    modes: [([L::Float; P], L::Float); P],
}

impl<L: Lanes> Errors<L> {
    /// For points at these `paths`, with these `variances` of their own and of the two `kinks`.
    #[inline(always)]
    pub fn new(
        lanes: L,
        paths: &Column<L>,
        variances: &Column<L>,
        kinks: [L::Float; 2],
        has_fourth: L::Mask,
    ) -> Self {
        let (near, far, last) = (paths[2] - paths[1], paths[3] - paths[1], paths[3] - paths[2]);
        let one = lanes.float(1.0);
        let third = one / (variances[2] + kinks[0] * near * near);
        let fourth =
            variances[3] + kinks[1] * last * last + kinks[0] * far * far * variances[2] * third;
        let weights = [
            one / variances[0],
            one / variances[1],
            third,
            select(has_fourth, one / fourth, lanes.float(0.0)),
        ];
        Self { coupling: kinks[0] * near * far * third, weights }
    }

    #[inline(always)]
    fn product(&self, a: &Column<L>, b: &Column<L>) -> L::Float {
        let mut sum = a[0] * b[0] * self.weights[0];
        for i in 1..POINTS {
            sum = sum + a[i] * b[i] * self.weights[i];
        }
        sum
    }

    /// Fits `offsets` as a sum of `shapes`. It makes those orthogonal first, so single precision is enough.
    #[inline(always)]
    pub fn fit<const P: usize>(
        &self,
        lanes: L,
        mut shapes: [Column<L>; P],
        mut offsets: Column<L>,
    ) -> Solution<L, P> {
        let zero = lanes.float(0.0);
        let (mut values, mut modes) = ([zero; P], [([zero; P], zero); P]);
        offsets[3] = offsets[3] - self.coupling * offsets[2];
        for p in 0..P {
            shapes[p][3] = shapes[p][3] - self.coupling * shapes[p][2];
            modes[p].0[p] = lanes.float(1.0);
        }
        cessy_lane::unroll!(DONE < 4 => if DONE < P {
            let done = DONE % P;
            let variance = lanes.float(1.0) / self.product(&shapes[done], &shapes[done]);
            let amount = self.product(&shapes[done], &offsets) * variance;
            modes[done].1 = variance;
            offsets = less::<L, POINTS>(&offsets, amount, &shapes[done]);
            values = less::<L, P>(&values, -amount, &modes[done].0);
            for p in done + 1..P {
                let overlap = self.product(&shapes[done], &shapes[p]) * variance;
                shapes[p] = less::<L, POINTS>(&shapes[p], overlap, &shapes[done]);
                modes[p].0 = less::<L, P>(&modes[p].0, overlap, &modes[done].0);
            }
        });
        Solution { values, chi2: self.product(&offsets, &offsets), modes }
    }
}

/// `a - factor * b`
#[inline(always)]
fn less<L: Lanes, const N: usize>(
    a: &[L::Float; N],
    factor: L::Float,
    b: &[L::Float; N],
) -> [L::Float; N] {
    let mut rest = *a;
    for i in 0..N {
        rest[i] = a[i] - factor * b[i];
    }
    rest
}

#[inline(always)]
pub fn dot<L: Lanes, const N: usize>(a: &[L::Float; N], b: &[L::Float; N]) -> L::Float {
    let mut sum = a[0] * b[0];
    for i in 1..N {
        sum = sum + a[i] * b[i];
    }
    sum
}

/// A covariance matrix as a sum of `M` independent shifts of `P` parameters, which keeps it positive.
pub struct Shifts<L: Lanes, const P: usize, const M: usize>(pub [([L::Float; P], L::Float); M]);

impl<L: Lanes, const P: usize> Solution<L, P> {
    /// Its covariance, with room for one more shift.
    #[inline(always)]
    pub fn shifts<const M: usize>(&self, lanes: L) -> Shifts<L, P, M> {
        let mut shifts = [([lanes.float(0.0); P], lanes.float(0.0)); M];
        shifts[..P].copy_from_slice(&self.modes);
        Shifts(shifts)
    }
}

impl<L: Lanes, const P: usize, const M: usize> Shifts<L, P, M> {
    /// Changes to parameters with these derivatives.
    #[inline(always)]
    pub fn transform(&mut self, jacobian: &[[L::Float; P]; P]) {
        for m in 0..M {
            let before = self.0[m].0;
            for p in 0..P {
                self.0[m].0[p] = dot::<L, P>(&jacobian[p], &before);
            }
        }
    }

    #[inline(always)]
    pub fn covariance(&self, i: usize, j: usize) -> L::Float {
        let mut sum = self.0[0].0[i] * self.0[0].0[j] * self.0[0].1;
        for m in 1..M {
            sum = sum + self.0[m].0[i] * self.0[m].0[j] * self.0[m].1;
        }
        sum
    }
}
