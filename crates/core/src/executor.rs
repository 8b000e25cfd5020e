//! Working in parallel while delivering in order.

use crate::Error;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::thread;

/// How far the threads may run ahead of a slow item, in items per thread. More would ride out
/// longer stalls, at the cost of memory.
const LEAD: usize = 3;

/// Results on their way to being accepted.
struct Delivery<T, E> {
    finished: BTreeMap<usize, Result<T, E>>,
    next: usize,
    /// Whether some thread is calling `accept`; it will pick up what others finish meanwhile.
    busy: bool,
    stopped: bool,
    failure: Option<E>,
}

struct Order<T, E> {
    delivery: Mutex<Delivery<T, E>>,
    advanced: Condvar,
}

/// Applies `process(thread, item)` on `threads` threads, the caller's included, and passes the
/// results to `accept` in the order of `items`. There is no reader or writer thread: whoever is
/// free takes the next item, delivers what is ready, and does `chores`.
pub(crate) fn run_in_order<I, T: Send, E: From<Error> + Send>(
    threads: NonZeroUsize,
    items: impl Iterator<Item = Result<I, E>> + Send,
    process: impl Fn(usize, I) -> Result<T, E> + Sync,
    accept: impl FnMut(T) -> Result<(), E> + Send,
    chores: impl Fn() -> Result<(), E> + Sync,
) -> Result<(), E> {
    let (items, accept) = (Mutex::new(items.fuse().enumerate()), Mutex::new(accept));
    let delivery =
        Delivery { finished: BTreeMap::new(), next: 0, busy: false, stopped: false, failure: None };
    let order = Order { delivery: Mutex::new(delivery), advanced: Condvar::new() };

    let work = |thread| {
        let _release_the_others = StopOnPanic(&order);
        loop {
            if let Err(error) = chores() {
                return order.stop(Some(error));
            }
            let Some((place, item)) = items.lock().next() else { return };
            if !order.wait_until_near(place, LEAD * threads.get()) {
                return;
            }
            let result = item.and_then(|item| process(thread, item));
            order.deliver(place, result, |value| accept.lock()(value));
        }
    };
    thread::scope(|scope| {
        for thread in 1..threads.get() {
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, move || work(thread)) {
                return order.stop(Some(Error::Thread(error).into()));
            }
        }
        work(0);
    });
    order.delivery.into_inner().failure.map_or(Ok(()), Err)
}

impl<T, E> Order<T, E> {
    /// Returns `false` if the run has stopped.
    fn wait_until_near(&self, place: usize, lead: usize) -> bool {
        let mut delivery = self.delivery.lock();
        self.advanced.wait_while(&mut delivery, |d| !d.stopped && place >= d.next + lead);
        !delivery.stopped
    }

    fn deliver(&self, place: usize, result: Result<T, E>, accept: impl Fn(T) -> Result<(), E>) {
        let mut delivery = self.delivery.lock();
        delivery.finished.insert(place, result);
        if std::mem::replace(&mut delivery.busy, true) {
            return;
        }
        while let (false, next) = (delivery.stopped, delivery.next)
            && let Some(result) = delivery.finished.remove(&next)
        {
            MutexGuard::unlocked(&mut delivery, || {
                result.and_then(&accept).unwrap_or_else(|error| self.stop(Some(error)));
            });
            delivery.next += 1;
            self.advanced.notify_all();
        }
        delivery.busy = false;
    }

    fn stop(&self, failure: Option<E>) {
        let mut delivery = self.delivery.lock();
        delivery.stopped = true;
        delivery.failure = delivery.failure.take().or(failure);
        self.advanced.notify_all();
    }
}

struct StopOnPanic<'a, T, E>(&'a Order<T, E>);

impl<T, E> Drop for StopOnPanic<'_, T, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    const FOUR: NonZeroUsize = NonZeroUsize::new(4).unwrap();

    #[test]
    fn results_arrive_in_order_and_threads_stay_near() {
        let accepted = AtomicUsize::new(0);
        let process = |_, item: usize| {
            assert!(item < accepted.load(SeqCst) + LEAD * FOUR.get());
            (0..item % 7).for_each(|_| thread::yield_now());
            Ok::<_, Error>(item)
        };
        let accept = |item| {
            assert_eq!(item, accepted.fetch_add(1, SeqCst));
            Ok(())
        };
        run_in_order(FOUR, (0..2000).map(Ok), process, accept, || Ok(())).unwrap();
        assert_eq!(accepted.into_inner(), 2000);
    }

    #[test]
    fn an_error_comes_after_all_earlier_results_and_ends_an_endless_input() {
        let mut accepted = Vec::new();
        let process = |_, item| if item == 50 { Err(Error::TooManyEvents) } else { Ok(item) };
        let accept = |item| {
            accepted.push(item);
            Ok(())
        };
        let result = run_in_order(FOUR, (0..).map(Ok), process, accept, || Ok(()));
        assert!(matches!(result, Err(Error::TooManyEvents)));
        assert_eq!(accepted, Vec::from_iter(0..50));
    }

    #[test]
    #[should_panic]
    fn a_panic_does_not_leave_the_others_waiting() {
        let process = |_, item| if item == 5 { panic!("a bug in a stage") } else { Ok(item) };
        let _: Result<(), Error> =
            run_in_order(FOUR, (0..).map(Ok), process, |_| Ok(()), || Ok(()));
    }
}
