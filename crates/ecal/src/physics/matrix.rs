//! Symmetric systems of ten equations, one to a lane.

use cessy_lane::{Arithmetic, Float, Lanes, select, unroll};

pub const N: usize = 10;

pub type Vector<L> = [<L as Lanes>::Float; N];

/// A symmetric matrix, of which only the lower triangle is filled in.
pub struct Symmetric<L: Lanes>(pub [Vector<L>; N]);

impl<L: Lanes> Symmetric<L> {
    #[inline(always)]
    pub fn zero(lanes: L) -> Self {
        Self([[lanes.float(0.0); N]; N])
    }

    #[inline(always)]
    pub fn at(&self, i: usize, j: usize) -> L::Float {
        if i >= j { self.0[i][j] } else { self.0[j][i] }
    }
}

/// A matrix as L·D·Lᵀ, with ones on the diagonal of L.
pub struct Factors<L: Lanes> {
    lower: [Vector<L>; N],
    /// 1/D, or 0 for a row that is left out.
    pub inverse_pivots: Vector<L>,
}

/// A pivot below this share of its diagonal element is rounding noise.
const SMALLEST_PIVOT: f32 = 2e-7;

impl<L: Lanes> Factors<L> {
    /// The factors of the rows and columns that are `kept`, apart from any that depend on earlier ones.
    #[inline(always)]
    pub fn of(lanes: L, matrix: &Symmetric<L>, kept: &[L::Mask; N]) -> Self {
        let zero = lanes.float(0.0);
        let mut factors = Self { lower: [[zero; N]; N], inverse_pivots: [zero; N] };
        unroll!(I < 10 => {
            let (mut row, mut pivot) = (matrix.0[I], matrix.0[I][I]);
            unroll!(J < 10 => if J < I {
                for k in 0..J {
                    row[J] = (-factors.lower[J][k]).mul_add(row[k], row[J]);
                }
                factors.lower[I][J] = row[J] * factors.inverse_pivots[J];
                pivot = (-factors.lower[I][J]).mul_add(row[J], pivot);
            });
            let usable = kept[I] & pivot.is_gt(matrix.0[I][I] * SMALLEST_PIVOT);
            let one = lanes.float(1.0);
            // A GPU divides by zero on a slow path.
            factors.inverse_pivots[I] = select(usable, one / select(usable, pivot, one), zero);
        });
        factors
    }

    /// L⁻¹·`vector`, whose elements before `FIRST` are zero.
    #[inline(always)]
    pub fn forward<const FIRST: usize>(&self, mut vector: Vector<L>) -> Vector<L> {
        unroll!(I < 10 => if I > FIRST {
            for k in FIRST..I {
                vector[I] = (-self.lower[I][k]).mul_add(vector[k], vector[I]);
            }
        });
        vector
    }

    /// The matrix's inverse times `vector`, with 0 in the rows that are left out.
    #[inline(always)]
    pub fn solve(&self, vector: Vector<L>) -> Vector<L> {
        let mut solution = self.forward::<0>(vector);
        unroll!(BACK < 10 => {
            const I: usize = N - 1 - BACK;
            solution[I] = solution[I] * self.inverse_pivots[I];
            for k in 0..BACK {
                solution[I] = (-self.lower[N - 1 - k][I]).mul_add(solution[N - 1 - k], solution[I]);
            }
        });
        solution
    }
}
