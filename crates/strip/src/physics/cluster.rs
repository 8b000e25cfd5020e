//! CMSSW's three-threshold algorithm. Every rounding here is CMSSW's.

use super::cabling::{APV_STRIPS, Connection, STRIP_BITS, Tables, entry};
use cessy_lane::{Arithmetic, Float, Int, Lanes, select};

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
    pub max_adjacent_bad: u32,
    pub max_cluster_size: u32,
}

/// What a sample gives to its cluster. For one that is not kept, that is nothing.
#[derive(Clone, Copy)]
pub struct Share<I, F> {
    /// Its position, or [`NOWHERE`].
    pub position: I,
    /// It starts a new candidate if the last kept position is below this.
    pub reach: I,
    /// Its squared noise.
    pub variance: F,
    /// The sample, and its amplitude from bit [`AMPLITUDE_SHIFT`] on.
    pub charges: I,
    /// The amplitude times the strip, and bit 31 for a seed.
    pub moment: I,
}

/// Below every position.
pub const NOWHERE: i32 = i32::MIN;
/// Leaves room for the samples of a whole module, so that one addition sums both.
pub const AMPLITUDE_SHIFT: u32 = 20;
const SEED_SHIFT: u32 = 31;
const STRIP_MASK: i32 = (1 << STRIP_BITS) - 1;
/// Samples from here on mean saturation, and get no gain.
const SATURATED: i32 = 254;

/// Kept samples that belong together, being added up.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(32))]
pub struct Candidate {
    charges: u64,
    moment: u64,
    /// Must be summed in strip order.
    variance: f32,
    /// The position of the last kept sample.
    pub last: i32,
}

impl Candidate {
    /// No samples.
    pub const EMPTY: Self = Self { charges: 0, moment: 0, variance: 0.0, last: NOWHERE };

    /// Adds the next sample.
    #[inline(always)]
    pub fn add(&mut self, share: Share<i32, f32>) {
        self.charges += u64::from(share.charges as u32);
        self.moment += u64::from(share.moment as u32);
        self.variance += share.variance;
        self.last = self.last.max(share.position);
    }
}

impl Cuts {
    /// Judges the `sample` on `strip` of a channel, whose noise table has `entry` for it.
    #[inline(always)]
    pub fn share<L: Lanes>(
        &self,
        lanes: L,
        channel: &Connection,
        [strip, sample, entry]: [L::Int; 3],
    ) -> Share<L::Int, L::Float> {
        let sigma = entry.bits(0, entry::NOISE_BITS).to_float() * 0.1;
        let bad_gap = entry >> entry::NOISE_BITS;
        let dropped = bad_gap.is_eq(i32::from(entry::BAD))
            | sample.is_lt((sigma * self.channel_threshold).truncate());
        let weak = sample.is_lt((sigma * self.seed_threshold).truncate());

        let [low, high] = channel.inverse_gains;
        let inverse_gain =
            select(strip.is_lt(APV_STRIPS as i32), lanes.float(low), lanes.float(high));
        let scaled = (sample.to_float() * inverse_gain + 0.5).truncate();
        let amplitude = select(scaled.is_gt(1022), lanes.int(255), scaled.at_most(SATURATED));
        let amplitude = select(sample.is_lt(SATURATED), amplitude, sample);

        let position = strip + channel.position as i32;
        let reach = position - bad_gap.at_least(self.max_sequential_holes) - 1;
        let moment = amplitude * (position & STRIP_MASK) | lanes.when(!weak, 1 << SEED_SHIFT);
        Share {
            position: select(dropped, lanes.int(NOWHERE), position),
            reach: select(dropped, lanes.int(NOWHERE), reach),
            variance: select(dropped, lanes.float(0.0), sigma * sigma),
            charges: select(dropped, lanes.int(0), amplitude << AMPLITUDE_SHIFT | sample),
            moment: select(dropped, lanes.int(0), moment),
        }
    }

    /// The cluster that a candidate starting at position `first` becomes, and whether it is kept.
    #[inline(always)]
    pub fn finish(&self, tables: &Tables, first: i32, candidate: &Candidate) -> (Cluster, bool) {
        let samples = (candidate.charges % (1 << AMPLITUDE_SHIFT)) as i32 as f32;
        let charge = (candidate.charges >> AMPLITUDE_SHIFT) as u32;
        let (module, width) = (first as u32 >> STRIP_BITS, (candidate.last - first + 1) as u32);
        let mut kept = (candidate.moment >> SEED_SHIFT != 0)
            & (width <= self.max_cluster_size)
            & (candidate.variance * self.cluster_threshold_squared <= samples * samples);
        if self.min_charge_per_cm > 0.0 {
            kept &= charge as f32 * tables.modules[module as usize].inverse_thickness
                > self.min_charge_per_cm;
        }

        let (before, after) =
            (self.adjacent_bad(tables, first, -1), self.adjacent_bad(tables, candidate.last, 1));
        let first_strip = (first & STRIP_MASK) as u32 - before;
        let moment = (candidate.moment % (1 << SEED_SHIFT)) as u32 - first_strip * charge;
        // CMSSW gives NaN without charge, but processors disagree on the bits of that.
        let barycenter =
            first_strip as f32 + moment as i32 as f32 / charge.max(1) as i32 as f32 + 0.5;
        let size = (before + width + after) as u16;
        (
            Cluster {
                module: module as u16,
                first_strip: first_strip as u16,
                size,
                charge,
                barycenter,
            },
            kept,
        )
    }

    /// How many bad strips are added to a cluster that ends at `position`, in the direction `step`.
    #[inline(always)]
    pub fn adjacent_bad(&self, tables: &Tables, position: i32, step: i32) -> u32 {
        let (module, strip) = (position as u32 >> STRIP_BITS, position & STRIP_MASK);
        let is_bad =
            |added: &u32| tables.is_bad(module, (strip + step * (*added as i32 + 1)) as u32);
        (0..self.max_adjacent_bad).find(|added| !is_bad(added)).unwrap_or(self.max_adjacent_bad)
    }
}
