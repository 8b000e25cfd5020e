//! Tracks to vertices: the order of the passes.

use super::PTX;
use super::conditions::TrackingConditions;
use super::offsets::Offsets;
use super::tracks::Fitted;
use crate::kernels::vertices::{
    ChainMembers, Climb, CountNeighbours, FindPeaks, FitClusters, LinkTracks, SortVertices, Tracks,
};
use crate::physics::track::Track;
use crate::physics::vertex::{Vertex, VertexCuts};
use cessy_core::{
    Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, Host, HostInputs, Memory, Processor, Result,
    Stage, Table,
};

type Outputs<M> = (Table<Track, M>, Table<Vertex, M>);

fn tracks<M: Memory>(table: &Table<Track, M>, cuts: VertexCuts) -> Tracks<'_> {
    Tracks { tracks: table.columns.read(), event_starts: table.event_starts.read(), cuts }
}

fn find_vertices<P: Processor>(
    processor: &P,
    (fitted, conditions): (&Fitted<P::Memory>, &TrackingConditions<P::Memory>),
) -> Result<Outputs<P::Memory>> {
    let (table, cuts) = (&fitted.tracks, conditions.cuts.vertex);
    let len = table.columns.len();
    let by_track = || processor.array::<u32>(len);
    let (mut densities, mut parents, mut peaks) = (by_track()?, by_track()?, by_track()?);
    processor.each(
        PTX,
        len,
        CountNeighbours { tracks: tracks(table, cuts), densities: densities.write() },
    )?;
    let (densities, min_neighbours) = (densities.read(), cuts.min_neighbours);
    processor.each(
        PTX,
        len,
        Climb { tracks: tracks(table, cuts), densities, parents: parents.write() },
    )?;
    processor.each(
        PTX,
        len,
        FindPeaks { densities, parents: parents.read(), peaks: peaks.write(), min_neighbours },
    )?;

    let (mut firsts, mut nexts) = (by_track()?, by_track()?);
    let pass = ChainMembers {
        event_starts: table.event_starts.read(),
        peaks: peaks.read(),
        firsts: firsts.write(),
        nexts: nexts.write(),
    };
    processor.each(PTX, len, pass)?;
    let (mut unsorted, mut counts, mut slots) =
        (processor.columns::<Vertex>(2 * len)?, by_track()?, by_track()?);
    let pass = FitClusters {
        tracks: tracks(table, cuts),
        peaks: peaks.read(),
        firsts: firsts.read(),
        nexts: nexts.read(),
        vertices: unsorted.write(),
        counts: counts.write(),
        slots: slots.write(),
    };
    processor.each(PTX, len, pass)?;

    let event_starts = processor.offsets(&counts, &table.event_starts)?.event_starts;
    let mut columns =
        processor.columns(processor.sizes(&event_starts)?.iter().sum::<u32>() as usize)?;
    let (mut places, mut links) = (processor.array(2 * len)?, processor.array(len)?);
    let pass = SortVertices {
        track_starts: table.event_starts.read(),
        unsorted: unsorted.read(),
        event_starts: event_starts.read(),
        vertices: columns.write(),
        places: places.write(),
    };
    processor.each(PTX, 2 * len, pass)?;
    processor.each(
        PTX,
        len,
        LinkTracks { slots: slots.read(), places: places.read(), links: links.write() },
    )?;
    let mut linked = table.clone();
    linked.columns.replace("vertex", links);
    Ok((linked, Table { event_starts, columns }))
}

pub(super) struct VertexStage;

impl Stage for VertexStage {
    type Inputs = (Fitted, TrackingConditions);
    type Outputs = Outputs<Host>;

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Self::Outputs> {
        find_vertices(cpu, inputs)
    }
}

impl GpuStage for VertexStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<DeviceOutputs<Self>> {
        find_vertices(gpu, inputs)
    }
}
