//! The choice of processor.

use crate::{BatchSize, GpuDevice, SimdLevel};
use std::fmt;

/// The processor that stages run on.
#[derive(Clone, Debug)]
pub enum Backend {
    /// The CPU, with this instruction set.
    Cpu(SimdLevel),
    /// A GPU. Stages without kernels still run on the CPU.
    Gpu(GpuDevice),
    /// Several, which share out the batches.
    Gpus(Vec<GpuDevice>),
}

impl Backend {
    /// Every SIMD level from `scalar` up, the GPU if there is one, and the emulator: all that a
    /// stage can be tested on here.
    pub fn available() -> Vec<Self> {
        let gpus = GpuDevice::cuda(0).into_iter().chain([GpuDevice::emulator()]).map(Self::Gpu);
        SimdLevel::available().into_iter().map(Self::Cpu).chain(gpus).collect()
    }

    /// Its GPUs.
    pub fn devices(&self) -> &[GpuDevice] {
        match self {
            Self::Cpu(_) => &[],
            Self::Gpu(device) => std::slice::from_ref(device),
            Self::Gpus(devices) => devices,
        }
    }

    /// The batch size that suits it.
    pub fn batch_size(&self) -> BatchSize {
        if self.devices().is_empty() { BatchSize::CPU } else { BatchSize::GPU }
    }

    pub(crate) fn simd(&self) -> SimdLevel {
        if let Self::Cpu(simd) = self { *simd } else { SimdLevel::best() }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cards = Vec::from_iter(self.devices().iter().filter_map(GpuDevice::card));
        match self.devices() {
            [] => write!(f, "cpu ({})", self.simd().name()),
            _ if cards.is_empty() => write!(f, "emulator"),
            _ => write!(f, "cuda ({})", cards.join(", ")),
        }
    }
}
