//! Pooled storage, on the host or on a device.

mod array;
mod columns;
mod pool;

pub use array::Array;
pub(crate) use array::{Buffer, copy_each};
pub use columns::{Columns, Table};
pub(crate) use pool::{Allocator, Allowance, Heap, Pool};

/// Where values are: [`Host`] or [`Device`].
pub trait Memory: Clone + Send + Sync + 'static {
    /// Whether it is [`Host`].
    const IS_HOST: bool;
}

/// Memory that the CPU can read.
#[derive(Clone, Copy, Debug)]
pub struct Host;
/// Memory that only kernels can read.
#[derive(Clone, Copy, Debug)]
pub struct Device;

impl Memory for Host {
    const IS_HOST: bool = true;
}

impl Memory for Device {
    const IS_HOST: bool = false;
}
