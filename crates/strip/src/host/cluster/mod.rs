//! Channels to clusters.

mod passes;
mod stretch;

pub(super) use stretch::COPY;

use super::{Channels, PTX, StripConditions};
use crate::kernels::{Clustering, CountClusters, WriteClusters};
use crate::physics::cluster::Cluster;
use cessy_core::{
    Array, Cpu, Device, DeviceInputs, DeviceOutputs, Error, Gpu, GpuStage, HasTable, HostInputs,
    Processor, Result, Stage, Table, product,
};
use passes::{Clusterizer, Destination};

product! {
    /// The clusters of a batch.
    pub struct Clusters<M> {
        /// The clusters, by event, module and first strip.
        pub table: Table<Cluster, M>,
        /// The amplitudes of all clusters, end to end.
        pub amplitudes: Array<u8, M>,
    }
}

product! {
    /// What only decoding finds.
    pub struct RunFaults<M> {
        /// By event and slot, why a channel was cut short.
        pub faults: Array<u8, M>,
    }
}

impl HasTable for Clusters {
    type Row = Cluster;
    fn table(&self) -> &Table<Cluster> {
        &self.table
    }
    fn device_table(clusters: &Clusters<Device>) -> &Table<Cluster, Device> {
        &clusters.table
    }
}

pub(super) struct ClusterStage;

impl Stage for ClusterStage {
    type Inputs = (Channels, StripConditions);
    type Outputs = (Clusters, RunFaults);

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (channels, conditions): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        // Two clusters need at least three bytes.
        let mut columns = cpu.columns::<Cluster>(channels.bytes.len() * 2 / 3 + 1)?;
        let (mut event_starts, mut faults) =
            (cpu.zeros(channels.events + 1)?, cpu.zeros(channels.faults.len())?);
        let amplitudes =
            cpu.with_scratch(|(clusterizer, amplitudes): &mut (Clusterizer, Vec<u8>)| {
                let mut out =
                    Destination { clusters: &mut columns, rows: 0, amplitudes, amplitudes_used: 0 };
                let by_event = channels.channels.chunks(conditions.connections.len());
                for (event, (rows, faults)) in
                    by_event.zip(faults.chunks_mut(conditions.slot_rows.len())).enumerate()
                {
                    clusterizer.event(
                        cpu.simd(),
                        conditions,
                        (&channels.bytes, rows),
                        faults,
                        &mut out,
                    );
                    event_starts[event + 1] = out.rows as u32;
                    i32::try_from(out.amplitudes_used).map_err(|_| Error::BatchTooLarge)?;
                }
                cpu.copy(&out.amplitudes[..out.amplitudes_used])
            })?;
        columns.truncate(event_starts[channels.events] as usize);
        Ok((Clusters { table: Table { event_starts, columns }, amplitudes }, RunFaults { faults }))
    }
}

impl GpuStage for ClusterStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (channels, conditions): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let clustering =
            Clustering { samples: channels.samples(conditions), cuts: conditions.constants.cuts };
        let (modules, mut faults) =
            (clustering.samples.modules(), gpu.zeros(channels.faults.len())?);
        let (mut cluster_counts, mut amplitude_counts) = (gpu.array(modules)?, gpu.array(modules)?);
        let kernel = CountClusters {
            clustering,
            slots: conditions.slot_rows.len() as u32,
            run_faults: faults.write(),
            cluster_counts: cluster_counts.write(),
            amplitude_counts: amplitude_counts.write(),
        };
        gpu.each(PTX, modules, kernel)?;

        let rows = gpu.scan(&cluster_counts, channels.events)?;
        let bytes = gpu.scan(&amplitude_counts, channels.events)?;
        let [total_rows, total_bytes] = gpu.totals([&rows, &bytes])?;
        let (mut columns, mut amplitudes) =
            (gpu.columns::<Cluster>(total_rows)?, gpu.array(total_bytes)?);
        let kernel = WriteClusters {
            clustering,
            cluster_starts: rows.starts.read(),
            amplitude_starts: bytes.starts.read(),
            clusters: columns.write(),
            amplitudes: amplitudes.write(),
        };
        gpu.each(PTX, modules, kernel)?;
        let table = Table { event_starts: rows.event_starts, columns };
        Ok((Clusters { table, amplitudes }, RunFaults { faults }))
    }
}
