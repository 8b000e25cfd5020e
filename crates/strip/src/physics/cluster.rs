//! CMSSW's three-threshold algorithm. Every rounding here is CMSSW's.

use super::cabling::{APV_STRIPS, Connection, STRIP_BITS, Tables, entry};
use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes, Writing, select};

cessy_lane::columns! {
    /// Neighbouring strips above threshold.
    pub struct Cluster in ClusterColumns {
        /// The module's index among the good ones.
        module: u16,
        /// The first strip on the module, 0 to 767.
        first_strip: u16,
        /// The width in strips, zeros included.
        size: u16,
        /// The sum of the amplitudes.
        charge: u32 = "ADC",
        /// The mean position, weighted by amplitude. The middle of strip 0 is at 0.5.
        barycenter: f32 = "strips",
    }
}

/// The algorithm's parameters, described by `StripParameters`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Cuts {
    pub channel_threshold: f32,
    pub seed_threshold: f32,
    pub cluster_threshold_squared: f32,
    pub min_charge_per_cm: f32,
    pub max_sequential_holes: i32,
    pub max_adjacent_bad: i32,
    pub max_cluster_size: i32,
}

/// Below every position.
pub const NOWHERE: i32 = i32::MIN;
/// Leaves room for the samples of a whole module, so that one addition also counts the seeds.
const SEED: i32 = 1 << 20;
const STRIP_MASK: i32 = (1 << STRIP_BITS) - 1;
/// Samples from here on mean saturation, and get no gain.
const SATURATED: i32 = 254;

/// The sums over kept samples that belong together, or over one sample.
#[derive(Clone, Copy, Debug)]
pub struct Sums<I = i32, F = f32> {
    /// The position of the last kept sample, or [`NOWHERE`].
    pub last: I,
    /// The samples before gain, and the number of seeds from bit 20 on.
    pub samples: I,
    /// The amplitudes.
    pub charge: I,
    /// The amplitudes times their strips.
    pub moment: I,
    /// The squared noise. It must be summed in strip order.
    pub variance: F,
}

impl Sums {
    /// No samples.
    pub const EMPTY: Self = Self { last: NOWHERE, samples: 0, charge: 0, moment: 0, variance: 0.0 };

    /// Adds the `next` sample.
    #[inline(always)]
    pub fn add(&mut self, next: Self) {
        self.variance += next.variance;
        self.samples += next.samples;
        self.charge += next.charge;
        self.moment += next.moment;
        self.last = self.last.max(next.last);
    }
}

/// A candidate's row, and whether it is kept.
pub struct Verdict<L: Lanes> {
    /// Whether it passes all cuts.
    pub kept: L::Mask,
    /// The position of its first amplitude.
    pub origin: L::Int,
    /// Its number of amplitudes.
    pub size: L::Int,
    charge: L::Int,
    barycenter: L::Float,
}

impl<L: Lanes> Verdict<L> {
    /// Writes the kept clusters from row `at` on, and arbitrary rows after them.
    #[inline(always)]
    pub fn write(&self, lanes: L, out: &ClusterColumns<Writing<'_>>, at: usize) {
        let origin = self.origin.compress(self.kept);
        lanes.store(&out.module, at, origin >> STRIP_BITS);
        lanes.store(&out.first_strip, at, origin & STRIP_MASK);
        lanes.store(&out.size, at, self.size.compress(self.kept));
        lanes.store(&out.charge, at, self.charge.compress(self.kept));
        lanes.store_float(&out.barycenter, at, self.barycenter.compress(self.kept));
    }
}

impl Connection {
    /// One over the gain for `strip`, within the channel.
    #[inline(always)]
    pub fn inverse_gain<L: Lanes>(&self, lanes: L, strip: L::Int) -> L::Float {
        let [low, high] = self.inverse_gains;
        select(strip.is_lt(APV_STRIPS as i32), lanes.float(low), lanes.float(high))
    }
}

impl Cuts {
    /// Judges the `sample` at `position`, for which the noise table has `entry`.
    ///
    /// Returns what it adds to its candidate, and its *reach*: it starts a new candidate if the
    /// last kept position is below that. A sample that is not kept does neither.
    #[inline(always)]
    pub fn judge<L: Lanes>(
        &self,
        lanes: L,
        [position, sample, entry]: [L::Int; 3],
        inverse_gain: L::Float,
    ) -> (Sums<L::Int, L::Float>, L::Int) {
        let sigma = entry.bits(0, entry::NOISE_BITS).to_float() * 0.1;
        let bad_gap = entry >> entry::NOISE_BITS;
        let dropped = bad_gap.is_eq(i32::from(entry::BAD))
            | sample.is_lt((sigma * self.channel_threshold).truncate());
        let weak = sample.is_lt((sigma * self.seed_threshold).truncate());

        let scaled = (sample.to_float() * inverse_gain + 0.5).truncate();
        let amplitude = select(scaled.is_gt(1022), lanes.int(255), scaled.at_most(SATURATED));
        let amplitude = select(sample.is_lt(SATURATED), amplitude, sample);
        let charge = select(dropped, lanes.int(0), amplitude);
        let sums = Sums {
            last: select(dropped, lanes.int(NOWHERE), position),
            samples: select(dropped, lanes.int(0), sample | lanes.when(!weak, SEED)),
            charge,
            moment: charge * (position & STRIP_MASK),
            variance: select(dropped, lanes.float(0.0), sigma * sigma),
        };
        let reach = position - bad_gap.at_least(self.max_sequential_holes) - 1;
        (sums, select(dropped, lanes.int(NOWHERE), reach))
    }

    /// What the cluster threshold asks of a candidate's squared sum, and that squared sum.
    #[inline(always)]
    pub fn significance<I: Int>(&self, sums: &Sums<I, I::Float>) -> (I::Float, I::Float) {
        let samples = (sums.samples & (SEED - 1)).to_float();
        (sums.variance * self.cluster_threshold_squared, samples * samples)
    }

    /// Judges the candidate that starts at position `first`. `before` and `after` are its
    /// [adjacent bad strips](Self::adjacent_bad).
    #[inline(always)]
    pub fn finish<L: Lanes>(
        &self,
        lanes: L,
        tables: &Tables,
        [first, before, after]: [L::Int; 3],
        sums: Sums<L::Int, L::Float>,
    ) -> Verdict<L> {
        let (width, (needed, reached)) = (sums.last - first + 1, self.significance(&sums));
        let mut kept =
            sums.samples.is_ge(SEED) & width.is_le(self.max_cluster_size) & needed.is_le(reached);
        if self.min_charge_per_cm > 0.0 {
            let inverse_thickness =
                lanes.gather_float(&tables.inverse_thicknesses, first >> STRIP_BITS);
            kept =
                kept & (sums.charge.to_float() * inverse_thickness).is_gt(self.min_charge_per_cm);
        }

        let origin = first - before;
        let first_strip = origin & STRIP_MASK;
        let moment = sums.moment - first_strip * sums.charge;
        // CMSSW gives NaN without charge, but processors disagree on the bits of that.
        let barycenter =
            first_strip.to_float() + moment.to_float() / sums.charge.at_least(1).to_float() + 0.5;
        Verdict { kept, origin, size: before + width + after, charge: sums.charge, barycenter }
    }

    /// How many bad strips are added to a cluster that ends at `position`, in the direction `step`.
    #[inline(always)]
    pub fn adjacent_bad(&self, tables: &Tables, position: i32, step: i32) -> i32 {
        let (module, strip) = (position as u32 >> STRIP_BITS, position & STRIP_MASK);
        let is_bad = |added: &i32| tables.is_bad(module, (strip + step * (added + 1)) as u32);
        (0..self.max_adjacent_bad).find(|added| !is_bad(added)).unwrap_or(self.max_adjacent_bad)
    }
}
