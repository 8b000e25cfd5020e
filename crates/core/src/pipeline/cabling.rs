//! Noticing conditions that do not belong to the data, which would pass as an empty detector.

use super::Pipeline;
use crate::store::{Key, Store};
use crate::{Error, Graph, Product, RawEvent, Result, System};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// A system is judged by this much payload, or by less if its input ends first.
const ENOUGH: usize = 1_000_000;
/// Less than this says nothing.
const LEAST: usize = 100_000;

/// How much of some raw data the cabling knows, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// All that belongs to channels.
    pub payload: usize,
    /// The part on channels that are not cabled. Bad and masked ones are cabled.
    pub uncabled: usize,
}

impl Coverage {
    /// Counts some `bytes` of payload.
    pub fn add(&mut self, bytes: usize, is_cabled: bool) {
        self.payload += bytes;
        self.uncabled += if is_cabled { 0 } else { bytes };
    }
}

type Measure = Arc<dyn Fn(&Store, u16, &[u8]) -> Coverage + Send + Sync>;

#[derive(Clone)]
pub(crate) struct CablingCheck {
    system: &'static str,
    feds: RangeInclusive<u16>,
    pub conditions: Key,
    measure: Measure,
}

impl Graph {
    /// Lets jobs that use the conditions `C` [check them](Pipeline::check_cabling) against the first
    /// fragments of `system`, with `measure(conditions, fed, fragment)`.
    pub fn cabling<C: Product>(
        &mut self,
        system: &dyn System,
        measure: fn(&C, u16, &[u8]) -> Coverage,
    ) {
        self.cabling_checks.push(CablingCheck {
            system: system.name(),
            feds: system.feds(),
            conditions: Key::of::<C>(),
            measure: Arc::new(move |store, fed, bytes| measure(store.on_host(), fed, bytes)),
        });
    }
}

impl CablingCheck {
    fn judge(&self, Coverage { payload, uncabled }: Coverage, run: Option<u32>) -> Result<()> {
        match payload >= LEAST && 2 * uncabled > payload {
            true => Err(Error::Uncabled { system: self.system, run, uncabled, payload }),
            false => Ok(()),
        }
    }
}

/// By the first run of a set of conditions, and the check.
type Tallies = BTreeMap<(Option<u32>, usize), Coverage>;

impl Pipeline {
    /// Passes `events` on, but fails if over half of a system's first megabyte of payload falls on
    /// channels that its conditions lack. A shorter input is judged at its end, if it has 100 kB. Each
    /// set of conditions is judged by itself.
    pub fn check_cabling<E: From<Error>>(
        &self,
        mut events: impl Iterator<Item = Result<Arc<RawEvent>, E>>,
    ) -> impl Iterator<Item = Result<Arc<RawEvent>, E>> {
        let mut tallies = Tallies::new();
        std::iter::from_fn(move || match events.next() {
            Some(Ok(event)) => {
                Some(self.tally(&event, &mut tallies).map(|()| event).map_err(E::from))
            }
            end => {
                let mut sums = std::mem::take(&mut tallies).into_iter();
                let verdict =
                    sums.try_for_each(|((run, i), sum)| self.cabling_checks[i].judge(sum, run));
                verdict.err().map(|error| Err(error.into())).or(end)
            }
        })
    }

    fn tally(&self, event: &RawEvent, tallies: &mut Tallies) -> Result<()> {
        let first_run = self.conditions.first_run(event);
        for (number, check) in self.cabling_checks.iter().enumerate() {
            let sum = tallies.entry((first_run, number)).or_default();
            if sum.payload >= ENOUGH || !event.has_fragments(&check.feds) {
                continue;
            }
            let set = self.conditions.of(event, &self.plan)?;
            for (fed, bytes) in event.fragments().filter(|(fed, _)| check.feds.contains(fed)) {
                let Coverage { payload, uncabled } = (check.measure)(&set.stores[0], fed, bytes);
                (sum.payload, sum.uncabled) = (sum.payload + payload, sum.uncabled + uncabled);
                if sum.payload >= ENOUGH {
                    check.judge(*sum, first_run)?;
                    break;
                }
            }
        }
        Ok(())
    }
}
