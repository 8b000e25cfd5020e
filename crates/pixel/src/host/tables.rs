//! The digi and error tables.

use super::{Clusters, PTX, PixelConditions, Unpacked, WordClusters};
use crate::kernels::{ListDigis, ListErrors};
use crate::physics::digi::{DataError, Digi, FrameFaults, HitNumbers};
use crate::physics::word::{Address, Word};
use cessy_core::{Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory};
use cessy_core::{Result, Stage, Table};
use cessy_lane::Row;

impl<M: Memory> Clusters<M> {
    fn hit_numbers(&self) -> HitNumbers<'_> {
        let module_positions = self.module_positions.read();
        HitNumbers { module_starts: self.module_starts.read(), module_positions }
    }
}

pub(super) struct DigiStage;

impl Stage for DigiStage {
    type Inputs = (Unpacked, Clusters, WordClusters, PixelConditions);
    type Outputs = Table<Digi>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (unpacked, clusters, labels, _): HostInputs<'_, Self>,
    ) -> Result<Table<Digi>> {
        let mut columns = cpu.columns::<Digi>(unpacked.digi_counts.iter().sum::<u32>() as usize)?;
        let mut event_starts = cpu.zeros(unpacked.events + 1)?;
        let (words, labels, digis) = (unpacked.words.read(), &labels.rows[..], columns.write());
        let (hit_numbers, mut row) = (clusters.hit_numbers(), 0);
        for event in 0..unpacked.events {
            for i in unpacked.words_of(unpacked.fragments_of(event)) {
                let word = Word::read(&words, i);
                if Address(word.address).is_pixel() {
                    hit_numbers.digi(event, word, labels[i]).write(&digis, row);
                    row += 1;
                }
            }
            event_starts[event + 1] = row as u32;
        }
        Ok(Table { event_starts, columns })
    }
}

impl GpuStage for DigiStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<DeviceOutputs<Self>> {
        let (unpacked, clusters, labels, conditions) = inputs;
        let scan = gpu.scan(&unpacked.digi_counts, unpacked.events)?;
        let mut columns = gpu.columns::<Digi>(unpacked.words.len())?;
        let kernel = ListDigis {
            fragments: unpacked.fragments(conditions),
            words: unpacked.words.read(),
            word_clusters: labels.rows.read(),
            hit_numbers: clusters.hit_numbers(),
            row_starts: scan.starts.read(),
            digis: columns.write(),
        };
        gpu.launch(PTX, unpacked.fragment_count(), kernel)?;
        Ok(Table { event_starts: scan.event_starts, columns })
    }
}

pub(super) struct ErrorStage;

impl Stage for ErrorStage {
    type Inputs = (Unpacked, PixelConditions);
    type Outputs = Table<DataError>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (unpacked, conditions): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let words = unpacked.words.read();
        cpu.collect(unpacked.events, |event, rows| {
            for (i, &fed) in unpacked.fragments_of(event).zip(conditions.feds.iter()) {
                if unpacked.error_counts[i] > 0 {
                    rows.extend(FrameFaults(unpacked.frame_faults[i]).rows(fed));
                    let words = unpacked.words_of(i..i + 1).map(|word| Word::read(&words, word));
                    rows.extend(words.filter_map(|word| DataError::of_word(fed, word)));
                }
            }
        })
    }
}

impl GpuStage for ErrorStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (unpacked, conditions): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let scan = gpu.scan(&unpacked.error_counts, unpacked.events)?;
        // A fragment has at most two faults in its frame.
        let bound = unpacked.words.len() + 2 * unpacked.fragment_count();
        let mut columns = gpu.columns::<DataError>(bound)?;
        let kernel = ListErrors {
            fragments: unpacked.fragments(conditions),
            frame_faults: unpacked.frame_faults.read(),
            words: unpacked.words.read(),
            row_starts: scan.starts.read(),
            errors: columns.write(),
        };
        gpu.launch(PTX, unpacked.fragment_count(), kernel)?;
        Ok(Table { event_starts: scan.event_starts, columns })
    }
}
