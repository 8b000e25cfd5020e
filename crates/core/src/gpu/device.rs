//! A GPU, and the code that it loads.

use super::cuda;
use crate::Result;
use crate::memory::{Allowance, Heap, Pool};
use cessy_lane::Kernel;
use std::fmt;
use std::sync::Arc;

/// Compiled kernels, as `cargo xtask ptx` writes them. A device loads them on first use.
#[derive(Clone, Copy)]
pub struct Ptx {
    /// The module's name, unique in the program.
    pub name: &'static str,
    /// The PTX text.
    pub text: &'static str,
}

impl Ptx {
    /// The driver does not check a launch's arguments, so at least check their size.
    pub(super) fn assert_has<K: Kernel>(self) {
        let parameter = format!(" {}_param_0[{}]", K::NAME, size_of::<K>());
        assert!(
            self.text.contains(&parameter),
            "the PTX of {} has no{parameter}; run `cargo xtask ptx`",
            self.name
        );
    }
}

/// Twice what all streams have in flight. More comes back only from a caller that kept its outputs.
const KEPT_PINNED: usize = 8 << 30;

/// An NVIDIA GPU, or the block emulator in its place.
#[derive(Clone)]
pub struct GpuDevice {
    /// `None` for the emulator.
    pub(super) context: Option<Arc<cuda::Context>>,
    /// Pinning is slow and stalls every stream, so all of them share one pool.
    pub(crate) pinned_pool: Arc<Pool>,
    pub(super) allowance: Allowance,
}

impl fmt::Debug for GpuDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ordinal = self.context.as_ref().map(|context| context.ordinal());
        f.debug_struct("GpuDevice")
            .field("ordinal", &ordinal)
            .field("memory_limit", &self.allowance.total)
            .finish()
    }
}

impl GpuDevice {
    /// Opens the GPU with this number.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let context = cuda::Context::open(ordinal)?;
        Ok(Self {
            pinned_pool: Pool::keeping(KEPT_PINNED, cuda::PinnedMemory(context.clone())),
            context: Some(context),
            allowance: Allowance::new(usize::MAX),
        })
    }

    /// Runs the GPU's algorithms and launch code on the CPU, slowly.
    pub fn emulator() -> Self {
        Self { context: None, pinned_pool: Pool::new(Heap), allowance: Allowance::new(usize::MAX) }
    }

    /// The same, using at most `bytes` of the device's memory, besides what the driver takes.
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { allowance: Allowance::new(bytes), ..self }
    }

    /// The card's name, or `None` for the emulator.
    pub fn card(&self) -> Option<&str> {
        self.context.as_ref().map(|context| context.name.as_str())
    }
}
