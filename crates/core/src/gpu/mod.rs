//! What a stage has to work with on a GPU.

mod cuda;

use crate::graph::Wanted;
use crate::memory::{Allowance, Buffer, Heap, Pool, copy_each};
use crate::timing::{self, Stopwatch};
use crate::{Array, Columns, Device, Error, Product, Result, SimdLevel, Table};
use bytemuck::Pod;
use cessy_lane::scan::{Counts, ScanSegments, SumSegments};
use cessy_lane::{In, Kernel, Out, Row, emulator};
use std::cell::RefCell;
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
    fn assert_has<K: Kernel>(self) {
        let parameter = format!(" {}_param_0[{}]", K::NAME, size_of::<K>());
        assert!(
            self.text.contains(&parameter),
            "the PTX of {} has no{parameter}; run `cargo xtask ptx`",
            self.name
        );
    }
}

const PTX: Ptx = Ptx { name: "core", text: include_str!("../../kernels.ptx") };

/// Twice what all streams have in flight. More comes back only from a caller that kept its outputs.
const KEPT_PINNED: usize = 8 << 30;

/// An NVIDIA GPU, or the block emulator in its place.
#[derive(Clone)]
pub struct GpuDevice {
    /// `None` for the emulator.
    context: Option<Arc<cuda::Context>>,
    /// Pinning is slow and stalls every stream, so all of them share one pool.
    pub(crate) pinned_pool: Arc<Pool>,
    allowance: Allowance,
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

/// Offsets made from counts.
pub struct Scan {
    /// The sum before each count, then the total.
    pub starts: Array<u32, Device>,
    /// The sum before each event, then the total.
    pub event_starts: Array<u32, Device>,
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
        self.upload_with(values.len(), |staging| staging.copy_from_slice(values))
    }

    /// The `len` values that `fill` writes straight into pinned memory, on the device.
    pub fn upload_with<T: Pod>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Array<T, Device>> {
        self.copy(timing::UPLOADS, || {
            let mut staging = Array::<T>::new(&self.pinned_pool, len)?;
            fill(&mut staging);
            self.upload_pinned(staging.buffer).map(Array::from_buffer)
        })
    }

    /// A copy of a product's buffer on the device. Downloading it again costs nothing.
    pub(crate) fn upload_buffer(&self, buffer: &Buffer) -> Result<Buffer> {
        let mut on_device = match buffer.is_from(&self.pinned_pool) {
            true => self.copy(timing::UPLOADS, || self.upload_pinned(buffer.clone()))?,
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

    /// The offsets for `counts`, of which each of the `events` events has equally many.
    pub fn scan(&self, counts: &Array<u32, Device>, events: usize) -> Result<Scan> {
        let mut scan =
            Scan { starts: self.array(counts.len() + 1)?, event_starts: self.array(events + 1)? };
        let counts = Counts { values: counts.read(), per_event: (counts.len() / events) as u32 };
        let mut totals = self.array(counts.segments())?;
        self.launch(PTX, counts.segments(), SumSegments { counts, totals: totals.write() })?;
        let (starts, event_starts) = (scan.starts.write(), scan.event_starts.write());
        let kernel = ScanSegments { counts, totals: totals.read(), starts, event_starts };
        self.launch(PTX, counts.segments(), kernel)?;
        Ok(scan)
    }

    /// Waits for the totals of `scans`, to size buffers for which the host knows no good bound.
    pub fn totals<const N: usize>(&self, scans: [&Scan; N]) -> Result<[usize; N]> {
        let starts = self.download(scans.map(|scan| scan.event_starts.buffer.clone()))?;
        let starts: [&[u32]; N] = std::array::from_fn(|i| starts[i].values());
        // No event adds 2^31 by itself, so a sum that wrapped around shows here too.
        if starts.iter().copied().flatten().any(|&start| i32::try_from(start).is_err()) {
            return Err(Error::BatchTooLarge);
        }
        Ok(starts.map(|starts| starts[starts.len() - 1] as usize))
    }

    /// A table whose `parts`, equally many per event, give unknown numbers of rows.
    /// `launch(counts, starts, columns)` runs twice: with no `starts` to fill in each part's count,
    /// then to write each part's rows from its start on.
    pub fn count_then_write<R: Row>(
        &self,
        events: usize,
        parts: usize,
        launch: impl Fn(Out<u32>, In<u32>, &mut Columns<R, Device>) -> Result<()>,
    ) -> Result<Table<R, Device>> {
        let mut counts = self.array(parts)?;
        launch(counts.write(), In::EMPTY, &mut self.columns(0)?)?;
        let scan = self.scan(&counts, events)?;
        let mut columns = self.columns(self.totals([&scan])?[0])?;
        launch(counts.write(), scan.starts.read(), &mut columns)?;
        Ok(Table { event_starts: scan.event_starts, columns })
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
        let copies = self.copy(timing::DOWNLOADS, || copy_each(&buffers, download));
        if queued {
            self.wait()?;
        }
        copies
    }

    /// Queues a copy. To be timed, it must run by itself.
    fn copy<T>(&self, name: &'static str, queue: impl FnOnce() -> Result<T>) -> Result<T> {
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
