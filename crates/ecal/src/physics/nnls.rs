//! Least squares with ten unknowns, none of them negative.
//!
//! The problem is held around the current amplitudes, and every step only adds a correction. That
//! keeps single precision good enough for large pulses.

use super::digi::PEAK_SAMPLE;
use super::matrix::{Factors, N, Symmetric, Vector};
use cessy_lane::{Arithmetic, Float, Lanes, select, unroll};

/// The unknown that can be pinned: the in-time pulse.
pub const IN_TIME: usize = PEAK_SAMPLE;
/// Exact arithmetic needs about ten steps at worst. This ends any cycle that rounding causes.
const MAX_STEPS: u32 = 60;

/// chi2(`amplitudes` + d) = `chi2` - 2·`gradient`·d + d·`curvature`·d
pub struct Problem<L: Lanes> {
    pub curvature: Symmetric<L>,
    pub gradient: Vector<L>,
    pub chi2: L::Float,
    pub amplitudes: Vector<L>,
    /// Whether the in-time amplitude stays as it is.
    pub pinned: bool,
}

impl<L: Lanes> Problem<L> {
    /// Sets one amplitude.
    #[inline(always)]
    fn set<const J: usize>(&mut self, amplitude: L::Float) {
        let (change, before) = (self.amplitudes[J] - amplitude, self.gradient[J]);
        self.amplitudes[J] = amplitude;
        for i in 0..N {
            self.gradient[i] = self.curvature.at(i, J).mul_add(change, self.gradient[i]);
        }
        self.chi2 = change.mul_add(before + self.gradient[J], self.chi2);
    }

    #[inline(always)]
    fn can_move(&self, lanes: L, j: usize) -> L::Mask {
        lanes.mask(j != IN_TIME || !self.pinned)
    }

    /// Minimises along each amplitude in turn, `sweeps` times. At a
    /// quarter of the cost of an exact step, this mostly finds which amplitudes are zero.
    #[inline(always)]
    pub fn approach(&mut self, lanes: L, sweeps: u32) {
        if sweeps == 0 {
            return;
        }
        let mut inverse = [lanes.float(0.0); N];
        for j in 0..N {
            let diagonal = self.curvature.at(j, j);
            let moves = self.can_move(lanes, j) & diagonal.is_gt(f32::MIN_POSITIVE);
            inverse[j] = select(moves, lanes.float(1.0) / diagonal, inverse[j]);
        }
        for _ in 0..sweeps {
            unroll!(J < 10 => {
                self.set::<J>(self.gradient[J].mul_add(inverse[J], self.amplitudes[J]).at_least(0.0));
            });
        }
    }

    /// Finds the exact minimum in the lanes that are `running`, by Lawson and Hanson's active-set
    /// method. Sets of amplitudes are bit masks.
    #[inline(always)]
    pub fn minimise(&mut self, lanes: L, mut running: L::Mask) {
        let (zero, one) = (lanes.float(0.0), lanes.float(1.0));
        let (mut entering, mut barred) =
            (lanes.int(0), lanes.int(i32::from(self.pinned) << IN_TIME));
        for _ in 0..MAX_STEPS {
            let mut free = [running; N];
            for j in 0..N {
                free[j] = self.can_move(lanes, j)
                    & (self.amplitudes[j].is_gt(0.0) | entering.is_eq(1 << j));
            }
            let direction = Factors::of(lanes, &self.curvature, &free).solve(self.gradient);

            // Go as far as the first amplitude that reaches zero.
            let (mut reach, mut needed, mut blocking) = (one, one, lanes.int(0));
            for j in 0..N {
                let blocks = (self.amplitudes[j] * needed).is_lt(-direction[j] * reach);
                reach = select(blocks, self.amplitudes[j], reach);
                needed = select(blocks, -direction[j], needed);
                blocking = select(blocks, lanes.int(1 << j), blocking);
            }
            let (length, chi2) = (reach / needed, self.chi2);
            unroll!(J < 10 => {
                let moved = length.mul_add(direction[J], self.amplitudes[J]).at_least(0.0);
                let moved = select(blocking.is_eq(1 << J), zero, moved);
                self.set::<J>(select(running, moved, self.amplitudes[J]));
            });
            self.chi2 = select(running, self.chi2, chi2);

            // Only rounding can make an amplitude block the very step that frees it.
            barred = barred | (entering & blocking);
            let (mut steepest, mut candidate) = (zero, lanes.int(0));
            for j in 0..N {
                let is_held = self.amplitudes[j].is_eq(0.0) & (barred & (1 << j)).is_eq(0);
                let is_steeper = is_held & self.gradient[j].is_gt(steepest);
                steepest = select(is_steeper, self.gradient[j], steepest);
                candidate = select(is_steeper, lanes.int(1 << j), candidate);
            }
            let arrived = blocking.is_eq(0);
            // One that depends on the free ones is offered again and again.
            let stalled = arrived & candidate.is_eq(entering);
            barred = barred | select(stalled, candidate, lanes.int(0));
            entering = select(arrived & !stalled, candidate, lanes.int(0));
            running = running & !(arrived & candidate.is_eq(0));
            if !lanes.any(running) {
                break;
            }
        }
    }
}
