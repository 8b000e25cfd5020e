//! Hits to tracks: the order of the passes.

use super::PTX;
use super::conditions::TrackingConditions;
use super::fit::Fit;
use super::limits::Limit;
use super::offsets::{Numbers, Offsets};
use super::triplets::{FindTriplets, Found};
use crate::kernels::Lists;
use crate::kernels::candidates::{ChainTriplets, ListByOuterPoint, MarkFishbones, Triplets};
use crate::kernels::duplicates::{Compete, ListCandidates, ROUNDS, Rule};
use crate::kernels::points::{CopyPoints, Point, Search};
use crate::kernels::tracks::{FitCandidates, WriteTracks};
use crate::physics::doublet::MAX_HITS;
use crate::physics::track::Track;
use cessy_core::{
    Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory, Processor,
    RawEvents, Result, Scan, Stage, Table, product,
};
use cessy_lane::{In, Out};
use cessy_pixel::Hits;

cessy_lane::columns! {
    /// How much an event gave the search to do.
    pub struct Counts in CountsColumns {
        /// Doublets that could be part of a triplet. One that could be either part counts twice.
        doublets: u32,
        /// Pairs of them that pass the cuts.
        triplets: u32,
        /// Chains of those, before the fit and the removal of duplicates.
        candidates: u32,
    }
}

product! {
    /// Tracks that have no vertex yet.
    pub(super) struct Fitted<M> {
        pub tracks: Table<Track, M>,
    }
}

/// The storage of [`Lists`].
struct OwnLists<M>([Array<u32, M>; 2]);

impl<M: Memory> OwnLists<M> {
    fn new(processor: &impl Processor<Memory = M>, lists: usize, entries: usize) -> Result<Self> {
        Ok(Self([processor.zeros(lists)?, processor.array(entries)?]))
    }

    fn read(&self) -> Lists<In<'_, u32>> {
        Lists { heads: self.0[0].read(), links: self.0[1].read() }
    }

    fn write(&mut self) -> Lists<Out<'_, u32>> {
        let [heads, links] = self.0.each_mut().map(Array::write);
        Lists { heads, links }
    }
}

/// What every step works with.
struct Batch<'a, P: Processor> {
    processor: &'a P,
    raw: &'a RawEvents,
    hits: &'a Hits<P::Memory>,
    conditions: &'a TrackingConditions<P::Memory>,
    points: Columns<Point, P::Memory>,
}

type Inputs<'a, M> = (&'a RawEvents, &'a Hits<M>, &'a TrackingConditions<M>);
type Fits<P> = Columns<Track, <P as Processor>::Memory>;
type Outputs<M> = (Fitted<M>, Option<Table<Counts, M>>);

fn find_tracks<P: FindTriplets + Fit>(
    processor: &P,
    (raw, hits, conditions): Inputs<'_, P::Memory>,
) -> Result<Outputs<P::Memory>> {
    let hit_starts = &hits.table.event_starts;
    let mut points = processor.columns(Limit::HITS.total(raw, &processor.sizes(hit_starts)?)?)?;
    let (columns, by_phi) = (hits.table.columns.read(), hits.by_phi.read());
    processor.each(
        PTX,
        points.len(),
        CopyPoints {
            hits: columns,
            event_starts: hit_starts.read(),
            by_phi,
            points: points.write(),
        },
    )?;
    let batch = Batch { processor, raw, hits, conditions, points };

    let (pairs, pair_starts) = (conditions.pairs.read(), conditions.pair_starts.read());
    let search = Search {
        points: batch.points.read(),
        phi_starts: hits.phi_starts.read(),
        pairs,
        pair_starts,
    };
    let found = processor.find_triplets(raw, search, conditions.cuts.triplet, hit_starts)?;
    let (candidates, offsets) = batch.chain(&found)?;
    let (fits, is_in) = batch.choose(&candidates)?;

    let kept = processor.offsets(&is_in, &offsets.event_starts)?;
    let mut columns =
        processor.columns(processor.sizes(&kept.event_starts)?.iter().sum::<u32>() as usize)?;
    let pass = WriteTracks {
        points: batch.points.read(),
        hit_starts: hit_starts.read(),
        candidates: candidates.read(),
        fits: fits.read(),
        starts: kept.starts.read(),
        tracks: columns.write(),
    };
    processor.each(PTX, is_in.len(), pass)?;
    let counts =
        processor.wants::<Table<Counts>>().then(|| batch.counts(&found, &offsets)).transpose()?;
    Ok((Fitted { tracks: Table { event_starts: kept.event_starts, columns } }, counts))
}

impl<P: Processor + Fit> Batch<'_, P> {
    /// The candidates, with [`MAX_HITS`] entries each, and their offsets by triplet.
    fn chain(&self, found: &Found<P::Memory>) -> Result<(Numbers<P>, Scan<P::Memory>)> {
        let (processor, len) = (self.processor, found.triplets.len());
        let triplets =
            || Triplets { all: found.triplets.read(), starts: found.offsets.starts.read() };
        let (mut stand_ins, mut is_marked) = (processor.array(2 * len)?, processor.zeros(2 * len)?);
        let mut lists = OwnLists::new(processor, self.points.len(), 2 * len)?;
        processor.each(
            PTX,
            len,
            ListByOuterPoint {
                triplets: triplets(),
                stand_ins: stand_ins.write(),
                lists: lists.write(),
            },
        )?;
        if self.conditions.cuts.fishbone {
            let (points, stand_ins, is_marked) =
                (self.points.read(), stand_ins.read(), is_marked.write());
            processor.each(
                PTX,
                2 * len,
                MarkFishbones {
                    points,
                    triplets: triplets(),
                    stand_ins,
                    lists: lists.read(),
                    is_marked,
                },
            )?;
        }

        let follow = |counts: &mut Numbers<P>, starts: Option<&Numbers<P>>, rows: usize| {
            let mut candidates = processor.array(rows * MAX_HITS)?;
            let pass = ChainTriplets {
                layers: self.points.read().layer,
                triplets: triplets(),
                stand_ins: stand_ins.read(),
                is_marked: is_marked.read(),
                counts: counts.write(),
                starts: starts.map_or(In::EMPTY, Array::read),
                candidates: candidates.write(),
            };
            processor.each(PTX, len, pass).map(|()| candidates)
        };
        let mut counts = processor.array(len)?;
        follow(&mut counts, None, 0)?;
        let offsets = processor.offsets(&counts, &found.offsets.event_starts)?;
        let rows = Limit::CANDIDATES.total(self.raw, &processor.sizes(&offsets.event_starts)?)?;
        Ok((follow(&mut counts, Some(&offsets.starts), rows)?, offsets))
    }

    /// Fits the candidates, and gives 1 for each that passes the cuts and is no duplicate.
    fn choose(&self, candidates: &Numbers<P>) -> Result<(Fits<P>, Numbers<P>)> {
        let (processor, len, cuts) =
            (self.processor, candidates.len() / MAX_HITS, &self.conditions.cuts);
        let list = |is_in: &Numbers<P>, by_doublet| {
            let count = if by_doublet { 2 * len } else { self.points.len() };
            let mut lists = OwnLists::new(processor, count, candidates.len())?;
            let pass = ListCandidates {
                candidates: candidates.read(),
                is_in: is_in.read(),
                lists: lists.write(),
                by_doublet,
            };
            processor.each(PTX, len, pass).map(|()| lists)
        };
        let compete = |rule, lists: &OwnLists<_>, fits: &Columns<Track, _>, is_in: &Numbers<P>| {
            let mut stays_in = processor.array(len)?;
            let pass = Compete {
                rule,
                points: self.points.read(),
                candidates: candidates.read(),
                lists: lists.read(),
                tips: fits.read().tip,
                is_in: is_in.read(),
                stays_in: stays_in.write(),
            };
            processor.each(PTX, len, pass).map(|()| stays_in)
        };
        let (all, mut fits) = (processor.array(0)?, processor.columns(len)?);
        let mut is_in = compete(Rule::Longest, &list(&all, true)?, &fits, &all)?;
        processor.fit(FitCandidates {
            hits: self.hits.table.columns.read(),
            rows: self.points.read().row,
            axes: self.conditions.axes.read(),
            candidates: candidates.read(),
            is_in: is_in.write(),
            fits: fits.write(),
            cuts: cuts.quality,
            gev_per_cm: cuts.gev_per_cm,
        })?;
        let lists = list(&is_in, true)?;
        for rule in (0..ROUNDS).map(Rule::Nearest) {
            is_in = compete(rule, &lists, &fits, &is_in)?;
        }
        is_in = compete(Rule::SharedHit, &list(&is_in, false)?, &fits, &is_in)?;
        Ok((fits, is_in))
    }

    fn counts(
        &self,
        found: &Found<P::Memory>,
        candidates: &Scan<P::Memory>,
    ) -> Result<Table<Counts, P::Memory>> {
        let (processor, events) = (self.processor, found.doublets.len());
        let mut columns = processor.columns(events)?;
        columns.replace("doublets", processor.copy(&found.doublets)?);
        columns
            .replace("triplets", processor.copy(&processor.sizes(&found.offsets.event_starts)?)?);
        columns.replace("candidates", processor.copy(&processor.sizes(&candidates.event_starts)?)?);
        Ok(Table { event_starts: processor.copy(&Vec::from_iter(0..=events as u32))?, columns })
    }
}

pub(super) struct TrackStage;

impl Stage for TrackStage {
    type Inputs = (RawEvents, Hits, TrackingConditions);
    type Outputs = Outputs<cessy_core::Host>;

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Self::Outputs> {
        find_tracks(cpu, inputs)
    }
}

impl GpuStage for TrackStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<DeviceOutputs<Self>> {
        find_tracks(gpu, inputs)
    }
}
