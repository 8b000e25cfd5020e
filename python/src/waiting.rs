//! Waiting for the engine without the GIL, and still hearing Ctrl-C.

use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const SIGNAL_DELAY: Duration = Duration::from_millis(50);

/// The next value, or `None` if no sender is left. A signal's exception sets `interrupt`.
pub fn receive<T: Send>(
    py: Python,
    values: &mut Receiver<T>,
    interrupt: &AtomicBool,
) -> PyResult<Option<T>> {
    loop {
        let values = &mut *values;
        match py.detach(move || values.recv_timeout(SIGNAL_DELAY)) {
            Ok(value) => return Ok(Some(value)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {
                py.check_signals().inspect_err(|_| interrupt.store(true, Relaxed))?;
            }
        }
    }
}

/// Runs `work` on another thread. After a signal it waits for `work` to notice `interrupt`.
pub fn interruptible<T: Send>(
    py: Python,
    interrupt: &AtomicBool,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    let (running, mut ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().spawn_scoped(scope, move || (work(), drop(running)).0)?;
        let signal = receive(py, &mut ended, interrupt);
        let result =
            py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        signal.map(|_| result)
    })
}
