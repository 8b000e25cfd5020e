//! The block primitives on the emulator, against plain loops.

use cessy_lane::scan::{Counts, ScanSegments, SumSegments};
use cessy_lane::{Block, CountingSort, In, Kernel, Out, emulator};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Sort<'a> {
    keys: In<'a, u32>,
    order: Out<'a, u32>,
}

impl Kernel for Sort<'_> {
    const NAME: &'static str = "sort";
    const SHARED_WORDS: u32 = CountingSort::WORDS;

    fn run(&self, block: &impl Block) {
        let key = |i: u32| Some(self.keys[i as usize]).filter(|&key| key < CountingSort::BINS);
        let sort = CountingSort::count(block, block.shared(), self.keys.len() as u32, key);
        sort.place(block, |item, key, position| {
            assert!((sort.start(key)..sort.start(key + 1)).contains(&position));
            self.order[position as usize].set(item);
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn counting_sort_is_a_stable_sort(keys in vec(prop_oneof![0..3u32, 0..140u32], 0..1500)) {
        let mut expected = Vec::from_iter((0..keys.len() as u32).filter(|&i| keys[i as usize] < CountingSort::BINS));
        expected.sort_by_key(|&i| keys[i as usize]);
        let mut order = vec![u32::MAX; expected.len()];
        emulator::launch(1, &Sort { keys: keys[..].into(), order: (&mut order[..]).into() });
        prop_assert_eq!(order, expected);
    }

    #[test]
    fn scan_gives_running_sums(events in 1..5usize, pool in vec(0..1000u32, 4..10_000)) {
        let per_event = pool.len() / 4;
        let counts = &pool[..events * per_event];
        let input = Counts { values: counts.into(), per_event: per_event as u32 };
        let (mut totals, mut starts, mut event_starts) = (vec![9; input.segments()], vec![9; counts.len() + 1], vec![9; events + 1]);
        emulator::launch(totals.len() as u32, &SumSegments { counts: input, totals: (&mut totals[..]).into() });
        emulator::launch(totals.len() as u32, &ScanSegments {
            counts: input,
            totals: totals[..].into(),
            starts: (&mut starts[..]).into(),
            event_starts: (&mut event_starts[..]).into(),
        });
        let expected = Vec::from_iter((0..=counts.len()).map(|i| counts[..i].iter().sum::<u32>()));
        prop_assert_eq!(event_starts, Vec::from_iter(expected.iter().copied().step_by(per_event)));
        prop_assert_eq!(starts, expected);
    }
}

struct MissedBarrier;

impl Kernel for MissedBarrier {
    const NAME: &'static str = "missed_barrier";

    fn run(&self, block: &impl Block) {
        if block.thread() != 7 {
            block.sync();
        }
    }
}

#[test]
#[should_panic(expected = "some threads never reach a barrier")]
fn the_emulator_reports_a_barrier_that_threads_miss() {
    emulator::launch(1, &MissedBarrier);
}

#[test]
#[expect(unsafe_code)]
fn the_host_can_measure_a_device_span_but_not_read_it() {
    // SAFETY: no kernel uses it.
    let span = unsafe { In::<u32>::on_device(0x1000, 10) };
    assert_eq!((span.len(), span.first()), (10, None));
}
