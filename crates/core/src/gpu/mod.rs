//! What a stage has to work with on a GPU.

mod cuda;
mod device;

pub use device::{GpuDevice, Ptx};

use crate::graph::Wanted;
use crate::memory::{Buffer, Heap, Pool, copy_each};
use crate::timing::{self, Stopwatch};
use crate::{Array, Columns, Device, Processor, Product, Result, SimdLevel};
use bytemuck::Pod;
use cessy_lane::{Kernel, Row, emulator};
use std::cell::RefCell;
use std::sync::Arc;

/// One stream of a device, with its own pool of device memory. Work is queued in order and returns at once;
/// only a download waits.
pub struct Gpu {
    /// `None` on the emulator.
    stream: Option<cuda::Stream>,
    device_pool: Arc<Pool>,
    pinned_pool: Arc<Pool>,
    /// The host's side of queued copies, which must not be reused before the next wait.
    copying: RefCell<Vec<Buffer>>,
    wanted: Wanted,
    simd: SimdLevel,
    stopwatch: Arc<Stopwatch>,
}

impl Gpu {
    pub(crate) fn new(
        device: &GpuDevice,
        wanted: Wanted,
        stopwatch: Arc<Stopwatch>,
    ) -> Result<Self> {
        let stream = device.context.as_ref().map(cuda::Stream::new).transpose()?;
        let device_pool = match &device.context {
            Some(context) => Pool::new(device.allowance.over(cuda::DeviceMemory(context.clone()))),
            None => Pool::new(device.allowance.over(Heap)),
        };
        let pinned_pool = device.pinned_pool.clone();
        Ok(Self {
            stream,
            device_pool,
            pinned_pool,
            copying: RefCell::default(),
            wanted,
            simd: SimdLevel::best(),
            stopwatch,
        })
    }

    /// Whether a later stage or the caller reads `P`.
    pub fn wants<P: Product>(&self) -> bool {
        self.wanted.contains::<P>()
    }

    /// The level for the host's share of the work.
    pub fn simd(&self) -> SimdLevel {
        self.simd
    }

    /// `len` values with arbitrary contents.
    pub fn array<T: Pod>(&self, len: usize) -> Result<Array<T, Device>> {
        let mut array = Array::new(&self.device_pool, len)?;
        self.poison_if_emulated(&mut array.buffer);
        Ok(array)
    }

    /// `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T, Device>> {
        let mut array = self.array(len)?;
        match &self.stream {
            Some(stream) => stream.zero(&mut array.buffer)?,
            None => array.buffer.values_mut::<u8>().fill(0),
        }
        Ok(array)
    }

    /// `rows` rows with arbitrary contents.
    pub fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R, Device>> {
        let mut columns = Columns::new(&self.device_pool, rows)?;
        columns.buffers.iter_mut().for_each(|buffer| self.poison_if_emulated(buffer));
        Ok(columns)
    }

    /// A copy of `values` on the device.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Array<T, Device>> {
        self.copy(values)
    }

    /// The `len` values that `fill` writes straight into pinned memory, on the device.
    pub fn upload_with<T: Pod>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Array<T, Device>> {
        self.timed_copy(timing::UPLOADS, || {
            let mut staging = Array::<T>::new(&self.pinned_pool, len)?;
            fill(&mut staging);
            self.upload_pinned(staging.buffer).map(Array::from_buffer)
        })
    }

    /// A copy of a product's buffer on the device. Downloading it again costs nothing.
    pub(crate) fn upload_buffer(&self, buffer: &Buffer) -> Result<Buffer> {
        let mut on_device = match buffer.is_from(&self.pinned_pool) {
            true => self.timed_copy(timing::UPLOADS, || self.upload_pinned(buffer.clone()))?,
            false => self.upload::<u8>(buffer.values())?.buffer,
        };
        on_device.copied_from(buffer);
        Ok(on_device)
    }

    fn upload_pinned(&self, pinned: Buffer) -> Result<Buffer> {
        let mut on_device = Buffer::new(&self.device_pool, pinned.len())?;
        match &self.stream {
            Some(stream) => stream.upload(&pinned, &mut on_device)?,
            None => on_device.values_mut::<u8>().copy_from_slice(pinned.values()),
        }
        self.copying.borrow_mut().push(pinned);
        Ok(on_device)
    }

    /// Queues `blocks` blocks of `kernel`, whose entry point is in `ptx`. Its spans must come
    /// from device arrays of this `Gpu`, or from conditions; a host span makes a real GPU fault.
    pub fn launch<K: Kernel>(&self, ptx: Ptx, blocks: usize, kernel: K) -> Result<()> {
        let blocks = u32::try_from(blocks).expect("batches are limited in size");
        match &self.stream {
            _ if blocks == 0 => {}
            Some(stream) => stream.launch(ptx, blocks, kernel)?,
            None => {
                ptx.assert_has::<K>();
                emulator::launch(blocks, &kernel);
            }
        }
        Ok(())
    }

    /// Copies device buffers into pinned memory, and waits once for all of them.
    pub(crate) fn download(
        &self,
        buffers: impl IntoIterator<Item = Buffer>,
    ) -> Result<Vec<Buffer>> {
        let (buffers, mut queued) = (Vec::from_iter(buffers), false);
        let download = |on_device: &Buffer| {
            if let Some(original) = on_device.original() {
                return Ok(original);
            }
            let mut on_host = Buffer::new(&self.pinned_pool, on_device.len())?;
            queued = true;
            match &self.stream {
                Some(stream) => stream.download(on_device, &mut on_host)?,
                None => on_host.values_mut::<u8>().copy_from_slice(on_device.values()),
            }
            self.copying.borrow_mut().push(on_host.clone());
            Ok(on_host)
        };
        let copies = self.timed_copy(timing::DOWNLOADS, || copy_each(&buffers, download));
        if queued {
            self.wait()?;
        }
        copies
    }

    /// Queues a copy. To be timed, it must run by itself.
    fn timed_copy<T>(&self, name: &'static str, queue: impl FnOnce() -> Result<T>) -> Result<T> {
        self.wait_if_timing()?;
        self.stopwatch.time(name, || queue().and_then(|copy| self.wait_if_timing().map(|()| copy)))
    }

    pub(crate) fn wait_if_timing(&self) -> Result<()> {
        if self.stopwatch.is_on() { self.wait() } else { Ok(()) }
    }

    /// Waits, and frees the device memory that is not in use.
    pub(crate) fn release_memory(&self) -> Result<()> {
        self.enter()?;
        self.wait()?;
        self.device_pool.trim();
        Ok(())
    }

    /// Makes this the calling thread's device.
    pub(crate) fn enter(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), cuda::Stream::enter)
    }

    /// Waits for all queued work.
    pub(crate) fn wait(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), cuda::Stream::wait)?;
        self.copying.borrow_mut().clear();
        Ok(())
    }

    /// Lets tests notice a read of memory that no kernel wrote.
    fn poison_if_emulated(&self, buffer: &mut Buffer) {
        if self.stream.is_none() {
            buffer.values_mut::<u8>().fill(0xcd);
        }
    }
}
