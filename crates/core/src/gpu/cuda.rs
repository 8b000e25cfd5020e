//! The calls into the CUDA driver.
#![expect(unsafe_code)]

use super::Ptx;
use crate::memory::{Allocator, Buffer};
use crate::{Error, Result};
use cessy_lane::{Kernel, THREADS};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

/// The compute capability that the PTX is built for.
const OLDEST_CARD: (i32, i32) = (7, 5);

fn failed_to(action: &'static str) -> impl FnOnce(DriverError) -> Error {
    move |source| match source.0 {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfGpuMemory,
        _ => Error::Cuda { action, source },
    }
}

pub(super) struct Context {
    pub name: String,
    driver: Arc<CudaContext>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    modules: HashMap<&'static str, sys::CUmodule>,
    functions: HashMap<(&'static str, &'static str), sys::CUfunction>,
}

// SAFETY: the driver's handles are valid on any thread that has entered their context.
unsafe impl Send for Loaded {}

impl Context {
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        // SAFETY: this only tries to load the driver's library. Without it, cudarc would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoGpu {
                reason: "the NVIDIA driver (libcuda) was not found".into(),
            });
        }
        let unusable = |error: DriverError| Error::NoGpu { reason: error.to_string() };
        let count = CudaContext::device_count().map_err(unusable)?;
        if ordinal >= count as usize {
            let reason = format!("there is no device {ordinal} among the {count} visible");
            return Err(Error::NoGpu { reason });
        }
        let driver = CudaContext::new(ordinal).map_err(unusable)?;
        let name = driver.name().map_err(unusable)?;
        if driver.compute_capability().map_err(unusable)? < OLDEST_CARD {
            let (major, minor) = OLDEST_CARD;
            let reason = format!("{name} is older than compute capability {major}.{minor}");
            return Err(Error::NoGpu { reason });
        }
        Ok(Arc::new(Self { name, driver, loaded: Mutex::default() }))
    }

    pub fn ordinal(&self) -> usize {
        self.driver.ordinal()
    }

    fn enter(&self) -> Result<()> {
        self.driver.bind_to_thread().map_err(failed_to("bind its context"))
    }

    /// Does `work` in this context, on a thread that may be in the middle of using another device.
    fn visit(&self, work: impl FnOnce()) {
        let before = result::ctx::get_current();
        if self.enter().is_ok() {
            work();
        }
        if let Ok(Some(before)) = before {
            // SAFETY: the driver has just given this handle.
            let _ = unsafe { result::ctx::set_current(before) };
        }
    }

    fn function<K: Kernel>(&self, ptx: Ptx) -> Result<sys::CUfunction> {
        let name = K::NAME;
        let c_string = |text| CString::new(text).expect("PTX holds no NUL");
        let mut loaded = self.loaded.lock();
        if let Some(&function) = loaded.functions.get(&(ptx.name, name)) {
            return Ok(function);
        }
        ptx.assert_has::<K>();
        if !loaded.modules.contains_key(ptx.name) {
            let text = c_string(ptx.text);
            // SAFETY: the image is a NUL-terminated string.
            let module = unsafe { result::module::load_data(text.as_ptr().cast()) };
            loaded.modules.insert(ptx.name, module.map_err(failed_to("load the kernels"))?);
        }
        // SAFETY: modules stay loaded until the context is dropped.
        let function =
            unsafe { result::module::get_function(loaded.modules[ptx.name], c_string(name)) }
                .map_err(failed_to("find a kernel"))?;
        loaded.functions.insert((ptx.name, name), function);
        Ok(function)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.enter().is_ok() {
            for &module in self.loaded.get_mut().modules.values() {
                // SAFETY: streams keep the context alive, so nothing can launch any more.
                let _ = unsafe { result::module::unload(module) };
            }
        }
    }
}

pub(super) struct DeviceMemory(pub Arc<Context>);

// SAFETY: the driver gives exclusive device memory.
unsafe impl Allocator for DeviceMemory {
    fn host_can_read(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the host never reads it, and kernels accept any bits.
        unsafe { result::malloc_sync(bytes) }.map_err(failed_to("allocate memory"))
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: by the contract. The driver first waits for queued work.
        self.0.visit(|| _ = unsafe { result::free_sync(address) });
    }
}

pub(super) struct PinnedMemory(pub Arc<Context>);

// SAFETY: the driver gives exclusive host pages, fresh from the operating system.
unsafe impl Allocator for PinnedMemory {
    fn host_can_read(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: no preconditions. No flags: write-combined memory would be slow to read.
        let start = unsafe { result::malloc_host(bytes, 0) };
        Ok(start.map_err(failed_to("pin host memory"))? as u64)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: by the contract. The driver first waits for queued work.
        self.0.visit(|| _ = unsafe { result::free_host(address as _) });
    }
}

/// A queue of work. Its caller keeps host buffers alive and untouched until the next `wait`.
pub(super) struct Stream {
    queue: Arc<CudaStream>,
    context: Arc<Context>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let queue = context.driver.new_stream().map_err(failed_to("create a stream"))?;
        Ok(Self { queue, context: context.clone() })
    }

    pub fn enter(&self) -> Result<()> {
        self.context.enter()
    }

    pub fn wait(&self) -> Result<()> {
        self.queue.synchronize().map_err(failed_to("finish a batch"))
    }

    pub fn zero(&self, buffer: &mut Buffer) -> Result<()> {
        // SAFETY: the buffer owns that many bytes of device memory.
        unsafe {
            result::memset_d8_async(buffer.address(), 0, buffer.len(), self.queue.cu_stream())
        }
        .map_err(failed_to("clear memory"))
    }

    pub fn upload(&self, from: &Buffer, to: &mut Buffer) -> Result<()> {
        assert_eq!(from.len(), to.len());
        // SAFETY: the lengths agree, and the caller keeps `from`.
        unsafe {
            result::memcpy_htod_async::<u8>(to.address(), from.values(), self.queue.cu_stream())
        }
        .map_err(failed_to("upload"))
    }

    pub fn download(&self, from: &Buffer, to: &mut Buffer) -> Result<()> {
        assert_eq!(from.len(), to.len());
        // SAFETY: the lengths agree, and the caller waits before it reads `to`.
        unsafe {
            result::memcpy_dtoh_async::<u8>(to.values_mut(), from.address(), self.queue.cu_stream())
        }
        .map_err(failed_to("download"))
    }

    pub fn launch<K: Kernel>(&self, ptx: Ptx, blocks: u32, mut kernel: K) -> Result<()> {
        let function = self.context.function::<K>(ptx)?;
        let (grid, block) = ((blocks, 1, 1), (THREADS, 1, 1));
        let arguments = &mut [(&raw mut kernel).cast()];
        // SAFETY: an entry point's only parameter is its `#[repr(C)]` kernel struct, which the
        // driver copies now. Kernels check every index against the length of its span.
        unsafe {
            result::launch_kernel(function, grid, block, 0, self.queue.cu_stream(), arguments)
        }
        .map_err(failed_to("launch a kernel"))
    }
}
