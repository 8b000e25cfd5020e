//! Clusters to hits.

use super::{Clusters, PTX, PixelConditions, index};
use crate::kernels::{IndexHits, MakeHits};
use crate::physics::hit::{Hit, MeanGeometry, PHI_BINS};
use crate::physics::topology::{LAYERS, MODULES};
use cessy_core::{Array, Columns, Cpu, Device, DeviceInputs, Gpu, GpuStage, HasTable, HostInputs};
use cessy_core::{Memory, Result, Stage, Table, product};
use cessy_lane::{Lanes, THREADS, dispatch};

product! {
    /// The hits of a batch, with their index. On the host, [`Hits::index`] reads the index.
    ///
    /// The arrays of starts cover all events, one after another, and count rows of the batch.
    pub struct Hits<M> {
        /// The hits, by event and module.
        pub table: Table<Hit, M>,
        /// Where each module's hits start, then where the last one's end.
        pub module_starts: Array<u32, M>,
        /// Where each of a layer's [`PHI_BINS`] bins starts in `by_phi`, for all layers, then where
        /// the last one ends. A layer's first bin starts at the row of its first hit.
        pub phi_starts: Array<u32, M>,
        /// The hits' numbers within their event, by event, layer, bin and number.
        pub by_phi: Array<u32, M>,
        /// One value: the mean geometry as seen from the beam spot, like the hits' positions.
        pub mean_geometry: Array<MeanGeometry, M>,
    }
}

impl<M: Memory> Hits<M> {
    fn new(
        clusters: &Clusters<M>,
        conditions: &PixelConditions<M>,
        columns: Columns<Hit, M>,
        [phi_starts, by_phi]: [Array<u32, M>; 2],
    ) -> Self {
        let table = Table { event_starts: clusters.event_starts.clone(), columns };
        let (module_starts, mean_geometry) =
            (clusters.module_starts.clone(), conditions.mean_geometry.clone());
        Self { table, module_starts, phi_starts, by_phi, mean_geometry }
    }
}

impl HasTable for Hits {
    type Row = Hit;
    fn table(&self) -> &Table<Hit> {
        &self.table
    }
    fn device_table(hits: &Hits<Device>) -> &Table<Hit, Device> {
        &hits.table
    }
}

pub(super) struct HitStage;

impl Stage for HitStage {
    type Inputs = (Clusters, PixelConditions);
    type Outputs = Hits;

    fn run_cpu(&self, cpu: &Cpu, (clusters, conditions): HostInputs<'_, Self>) -> Result<Hits> {
        let events = clusters.event_starts.len() - 1;
        let rows = clusters.event_starts[events] as usize;
        let mut columns = cpu.columns::<Hit>(rows)?;
        dispatch!(cpu.simd(), lanes => make_hits(lanes, clusters, conditions, &mut columns));

        let (mut phi_starts, mut by_phi) = (cpu.array(phi_starts_len(events))?, cpu.array(rows)?);
        index::fill(&clusters.module_starts, &columns.read().iphi, &mut phi_starts, &mut by_phi);
        Ok(Hits::new(clusters, conditions, columns, [phi_starts, by_phi]))
    }
}

/// All lanes of a step share a module, so its geometry is broadcast and nothing is gathered.
/// Spare lanes spill into the next module's rows, which are written later.
#[inline(always)]
fn make_hits<L: Lanes>(
    lanes: L,
    clusters: &Clusters,
    conditions: &PixelConditions,
    hits: &mut Columns<Hit>,
) {
    let (modules, beam_spot) = (&conditions.modules[..], conditions.constants.beam_spot);
    let (columns, hits) = (clusters.columns.read(), hits.write());
    let spans = clusters.module_starts.array_windows().zip(clusters.module_positions.iter());
    for ((&[start, end], &position), index) in spans.zip((0..MODULES).cycle()) {
        for i in (0..(end - start) as usize).step_by(L::WIDTH) {
            let (from, to) = ((&columns, position as usize + i), (&hits, start as usize + i));
            modules[index].make_hits(lanes, index, beam_spot, from, to);
        }
    }
}

fn phi_starts_len(events: usize) -> usize {
    events * LAYERS * PHI_BINS + 1
}

impl GpuStage for HitStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (clusters, conditions): DeviceInputs<'_, Self>,
    ) -> Result<Hits<Device>> {
        // The count is only on the device. The bound is the number of words, about four per hit.
        let (events, bound) = (clusters.event_starts.len() - 1, clusters.columns.len());
        let blocks_per_event = bound.div_ceil(4 * THREADS as usize * events).max(1);
        let module_starts = clusters.module_starts.read();
        let mut columns = gpu.columns::<Hit>(bound)?;
        let kernel = MakeHits {
            blocks_per_event: blocks_per_event as u32,
            beam_spot: conditions.constants.beam_spot,
            modules: conditions.modules.read(),
            module_starts,
            module_positions: clusters.module_positions.read(),
            clusters: clusters.columns.read(),
            hits: columns.write(),
        };
        gpu.launch(PTX, events * blocks_per_event, kernel)?;

        let (mut phi_starts, mut by_phi) = (gpu.array(phi_starts_len(events))?, gpu.array(bound)?);
        let kernel = IndexHits {
            module_starts,
            iphi: columns.read().iphi,
            phi_starts: phi_starts.write(),
            by_phi: by_phi.write(),
        };
        gpu.launch(PTX, events * LAYERS, kernel)?;
        Ok(Hits::new(clusters, conditions, columns, [phi_starts, by_phi]))
    }
}
