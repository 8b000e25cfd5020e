//! Working in parallel while delivering in order.

use crate::Error;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

/// Who takes part in a run.
#[derive(Clone, Copy)]
pub(crate) struct Crew {
    /// Threads in all, the caller's included.
    pub threads: usize,
    /// How many of them process items. The others only do chores.
    pub processors: usize,
    /// How many items may be started and not yet accepted.
    pub lead: usize,
}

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

/// Applies `process(processor, item)` in parallel, and passes the results to `accept` in the order
/// of `items`. There is no reader or writer thread: whoever is free takes the next item, delivers
/// what is ready, and does `chores`.
pub(crate) fn run_in_order<I, T: Send, E: From<Error> + Send>(
    crew: Crew,
    items: impl Iterator<Item = Result<I, E>> + Send,
    process: impl Fn(usize, I) -> Result<T, E> + Sync,
    accept: impl FnMut(T) -> Result<(), E> + Send,
    chores: impl Fn() -> Result<(), E> + Sync,
) -> Result<(), E> {
    let (items, accept) = (Mutex::new(items.fuse().enumerate()), Mutex::new(accept));
    let delivery =
        Delivery { finished: BTreeMap::new(), next: 0, busy: false, stopped: false, failure: None };
    let order = Order { delivery: Mutex::new(delivery), advanced: Condvar::new() };

    let process_items = |processor| -> Result<(), E> {
        loop {
            chores()?;
            let Some((place, item)) = items.lock().next() else { return Ok(()) };
            if !order.wait_until(|next| place < next + crew.lead) {
                return Ok(());
            }
            let result = item.and_then(|item| process(processor, item));
            order.deliver(place, result, |value| accept.lock()(value));
        }
    };
    let do_chores = || -> Result<(), E> {
        loop {
            let seen = order.delivery.lock().next;
            chores()?;
            if !order.wait_until(|next| next > seen) {
                return Ok(());
            }
        }
    };
    let processing = AtomicUsize::new(crew.processors);
    let work = |thread| {
        let _release_the_others = StopOnPanic(&order);
        let is_processor = thread < crew.processors;
        let failure = if is_processor { process_items(thread) } else { do_chores() }.err();
        if failure.is_some() || is_processor && processing.fetch_sub(1, SeqCst) == 1 {
            order.stop(failure);
        }
    };
    thread::scope(|scope| {
        for thread in 1..crew.threads {
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, move || work(thread)) {
                return order.stop(Some(Error::Thread(error).into()));
            }
        }
        work(0);
    });
    order.delivery.into_inner().failure.map_or(Ok(()), Err)
}

impl<T, E> Order<T, E> {
    /// Waits until the place of the next result to accept is `ready`. Returns `false` if the run
    /// has stopped.
    fn wait_until(&self, ready: impl Fn(usize) -> bool) -> bool {
        let mut delivery = self.delivery.lock();
        self.advanced.wait_while(&mut delivery, |d| !d.stopped && !ready(d.next));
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

    const CREW: Crew = Crew { threads: 6, processors: 4, lead: 8 };

    #[test]
    fn results_arrive_in_order_and_threads_stay_near() {
        let accepted = AtomicUsize::new(0);
        let process = |_, item: usize| {
            assert!(item < accepted.load(SeqCst) + CREW.lead);
            (0..item % 7).for_each(|_| thread::yield_now());
            Ok::<_, Error>(item)
        };
        let accept = |item| {
            assert_eq!(item, accepted.fetch_add(1, SeqCst));
            Ok(())
        };
        run_in_order(CREW, (0..2000).map(Ok), process, accept, || Ok(())).unwrap();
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
        let result = run_in_order(CREW, (0..).map(Ok), process, accept, || Ok(()));
        assert!(matches!(result, Err(Error::TooManyEvents)));
        assert_eq!(accepted, Vec::from_iter(0..50));
    }

    #[test]
    #[should_panic]
    fn a_panic_does_not_leave_the_others_waiting() {
        let process = |_, item| if item == 5 { panic!("a bug in a stage") } else { Ok(item) };
        let _: Result<(), Error> =
            run_in_order(CREW, (0..).map(Ok), process, |_| Ok(()), || Ok(()));
    }
}
