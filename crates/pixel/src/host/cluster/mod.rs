//! Pixels to clusters.

mod grid;
mod labeller;
mod tidy;

use super::{PTX, PixelConditions, Unpacked};
use crate::kernels::Clusterize;
use crate::physics::cluster::{Cluster, NO_CLUSTER};
use crate::physics::topology::MODULES;
use cessy_core::{Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs};
use cessy_core::{Result, Scan, Stage, product};
use cessy_lane::dispatch;
use labeller::{Destination, Labeller, Pixels};
use std::hash::{BuildHasher, RandomState};
use tidy::Tidier;

product! {
    /// The clusters that pass the charge cut.
    ///
    /// A module's clusters are contiguous and in the order of their first words. Modules lie in no
    /// particular order, perhaps with gaps. Arrays by module cover all events, one after another.
    pub struct Clusters<M> {
        /// The clusters.
        pub columns: Columns<Cluster, M>,
        /// The row of each module's first cluster, if it has one.
        pub module_positions: Array<u32, M>,
        /// How many clusters come before each module, then the total.
        pub module_starts: Array<u32, M>,
        /// How many clusters come before each event, then the total.
        pub event_starts: Array<u32, M>,
    }
}

product! {
    /// Which cluster each word belongs to.
    pub struct WordClusters<M> {
        /// For each row of [`Unpacked::words`], a row of [`Clusters::columns`] or [`NO_CLUSTER`].
        pub rows: Array<u32, M>,
    }
}

pub(super) struct ClusterStage;

impl Stage for ClusterStage {
    type Inputs = (Unpacked, PixelConditions);
    type Outputs = (Clusters, Option<WordClusters>);

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (unpacked, conditions): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let (events, words) = (unpacked.events, unpacked.words.read());
        let mut columns = cpu.columns::<Cluster>(unpacked.words.len())?;
        let mut module_positions = cpu.array(events * MODULES)?;
        module_positions.fill(NO_CLUSTER);
        let mut module_counts = cpu.zeros(events * MODULES)?;
        let labels = cpu.wants::<WordClusters>().then(|| cpu.array(unpacked.words.len()));
        let mut labels = labels.transpose()?;

        let mut rows = 0;
        cpu.with_scratch(|(labeller, tidier): &mut (Labeller, Tidier)| {
            for event in 0..events {
                let mut out = Destination {
                    cut: conditions.constants.charge_cut,
                    clusters: &mut columns,
                    rows,
                    module_positions: &mut module_positions[event * MODULES..][..MODULES],
                    module_counts: &mut module_counts[event * MODULES..][..MODULES],
                };
                let mut label = |pixels: Pixels, labels: Option<&mut [u32]>| {
                    dispatch!(cpu.simd(), lanes => labeller.label(lanes, pixels, labels, &mut out))
                };
                for fragment in unpacked.fragments_of(event) {
                    let range = unpacked.words_of(fragment..fragment + 1);
                    let mut labels = labels.as_deref_mut().map(|labels| &mut labels[range.clone()]);
                    let addresses = &words.address[range.clone()];
                    let pixels = Pixels { addresses, signals: &words.signal[range] };
                    if label(pixels, labels.as_deref_mut()).is_err() {
                        tidier.label_tidied(pixels, labels, &mut label);
                    }
                }
                rows = out.rows;
            }
        });
        columns.truncate(rows);

        let Scan { starts: module_starts, event_starts } = cpu.scan(&module_counts, events)?;
        let clusters = Clusters { columns, module_positions, module_starts, event_starts };
        Ok((clusters, labels.map(|rows| WordClusters { rows })))
    }
}

impl GpuStage for ClusterStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (unpacked, conditions): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (events, words) = (unpacked.events, unpacked.words.len());
        let crowded = Clusterize::is_crowded(unpacked.longest_fragment);
        let scratch = if crowded { words * Clusterize::SCRATCH_PER_WORD as usize } else { 0 };
        let labels_wanted = gpu.wants::<WordClusters>();
        let mut labels = gpu.array(if labels_wanted { words } else { 0 })?;
        let (mut scratch, mut columns) = (gpu.array(scratch)?, gpu.columns::<Cluster>(words)?);
        let mut module_counts = gpu.zeros(events * MODULES)?;
        let mut module_positions = gpu.array(events * MODULES)?;
        let kernel = Clusterize {
            fragments: unpacked.fragments(conditions),
            words: unpacked.words.read(),
            place_in_fed: conditions.place_in_fed.read(),
            cut: conditions.constants.charge_cut,
            salt: RandomState::new().hash_one(()) as u32,
            scratch: scratch.write(),
            clusters: columns.write(),
            module_counts: module_counts.write(),
            module_positions: module_positions.write(),
            word_clusters: labels.write(),
        };
        gpu.launch(PTX, unpacked.fragment_count(), kernel)?;
        let Scan { starts: module_starts, event_starts } = gpu.scan(&module_counts, events)?;
        let clusters = Clusters { columns, module_positions, module_starts, event_starts };
        Ok((clusters, labels_wanted.then_some(WordClusters { rows: labels })))
    }
}

/// An array whose length lets the compiler drop bounds checks, made without a copy on the stack.
fn boxed<T: Copy, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}
