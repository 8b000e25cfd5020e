//! The formulas applied to a batch's columns, and the GPU's traversals.
//!
//! Each struct holds the arguments of one step. The CPU's loops call the same methods as its kernel.
//! On the GPU a table may be longer than its rows in use, so kernels read that number from the event
//! starts.

mod effort;
mod fit;
mod rechits;
mod unpack;
mod weights;

pub use effort::{ByEffort, CHUNK_ROWS, EFFORTS, UnevenWork};
pub use fit::{FitPulses, Frames, MeasureTimes};
pub use rechits::{CONSTANTS, MakeRechits};
pub use unpack::{BITMAP_WORDS, Batch, FindTowers, ListErrors, MarkCrystals, WriteDigis};
pub use weights::ApplyWeights;
