//! Runs kernels on the CPU, for tests and debugging.
//!
//! Each GPU thread is a coroutine. Threads run in a scrambled order and give way at every atomic
//! operation, and shared memory starts poisoned, so a missing barrier or initialisation tends to
//! give a wrong result. An index out of bounds panics, as does a barrier that some threads miss.

use crate::{Block, Kernel, THREADS, WARP, WARPS, Words};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, RefCell};

/// Enough for a panic to print a backtrace, and for the frames of unoptimised code. Pages that are never
/// touched cost nothing.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 4 << 20 } else { 256 << 10 };
const POISON: u32 = 0xdead_beef;

thread_local! {
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Runs `blocks` blocks of `kernel`, the last one first.
pub fn launch<K: Kernel>(blocks: u32, kernel: &K) {
    (0..blocks).rev().for_each(|index| run_block(index, kernel));
}

#[expect(unsafe_code)]
fn run_block<K: Kernel>(index: u32, kernel: &K) {
    let state = &BlockState {
        index,
        shared: vec![Cell::new(POISON); (WARPS + K::SHARED_WORDS) as usize],
        barrier: Barrier::default(),
        warps: Default::default(),
        progress: Cell::new(false),
    };
    let start = |turn: u32| {
        // An odd multiplier permutes the threads, differently in each block.
        let thread = turn.wrapping_mul(index.wrapping_mul(74) ^ 157).wrapping_add(index) % THREADS;
        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack"));
        let body = move |yielder: &Yielder<(), ()>, ()| {
            kernel.run(&Thread { state, thread, yielder, exchanges: Cell::new(0) });
            state.progress.set(true);
        };
        // SAFETY: the coroutines are dropped in this function, before `kernel` and `state`.
        unsafe { Coroutine::with_stack_unchecked(stack, body) }
    };
    let mut running: Vec<_> = (0..THREADS).map(start).collect();
    while !running.is_empty() {
        for done in running.extract_if(.., |thread| thread.resume(()) != CoroutineResult::Yield(()))
        {
            STACKS.with_borrow_mut(|stacks| stacks.push(done.into_stack()));
        }
        assert!(state.progress.take(), "{}: some threads never reach a barrier", K::NAME);
    }
}

struct BlockState {
    index: u32,
    shared: Vec<Cell<u32>>,
    barrier: Barrier,
    warps: [Warp; WARPS as usize],
    /// Whether any thread did more than wait in this round.
    progress: Cell<bool>,
}

#[derive(Default)]
struct Barrier {
    arrived: Cell<u32>,
    generation: Cell<u32>,
}

#[derive(Default)]
struct Warp {
    barrier: Barrier,
    /// Used in turn, so that a fast thread does not overwrite what a slow one has yet to read.
    mailboxes: [[Cell<u32>; WARP as usize]; 2],
}

struct Thread<'a> {
    state: &'a BlockState,
    thread: u32,
    yielder: &'a Yielder<(), ()>,
    exchanges: Cell<usize>,
}

impl Thread<'_> {
    fn meet(&self, barrier: &Barrier, threads: u32) {
        self.state.progress.set(true);
        let generation = barrier.generation.get();
        barrier.arrived.set((barrier.arrived.get() + 1) % threads);
        if barrier.arrived.get() == 0 {
            barrier.generation.set(generation + 1);
        }
        while barrier.generation.get() == generation {
            self.yielder.suspend(());
        }
    }

    /// Every `value` of this warp.
    fn exchange(&self, value: u32) -> &[Cell<u32>] {
        let warp = &self.state.warps[(self.thread / WARP) as usize];
        let mailbox = &warp.mailboxes[self.exchanges.replace(self.exchanges.get() + 1) % 2];
        mailbox[(self.thread % WARP) as usize].set(value);
        self.meet(&warp.barrier, WARP);
        mailbox
    }
}

impl Block for Thread<'_> {
    fn index(&self) -> u32 {
        self.state.index
    }
    fn thread(&self) -> u32 {
        self.thread
    }
    fn sync(&self) {
        self.meet(&self.state.barrier, THREADS);
    }
    fn shuffle(&self, value: u32, lane: u32) -> u32 {
        self.exchange(value)[lane as usize].get()
    }
    fn matching(&self, value: u32) -> u32 {
        let values = self.exchange(value).iter().enumerate();
        values.map(|(lane, other)| u32::from(other.get() == value) << lane).sum()
    }
    fn shared(&self) -> impl Words {
        self.global(&self.state.shared[WARPS as usize..])
    }
    fn warp_totals(&self) -> impl Words {
        self.global(&self.state.shared[..WARPS as usize])
    }
    fn global<'a>(&'a self, words: &'a [Cell<u32>]) -> impl Words {
        Cells { words, thread: self }
    }
}

#[derive(Clone, Copy)]
struct Cells<'a> {
    words: &'a [Cell<u32>],
    thread: &'a Thread<'a>,
}

impl Cells<'_> {
    fn atomically(self, index: u32, change: impl FnOnce(u32) -> u32) -> u32 {
        let old = self.load(index);
        self.store(index, change(old));
        self.thread.state.progress.set(true);
        self.thread.yielder.suspend(());
        old
    }
}

impl Words for Cells<'_> {
    fn part(self, start: u32, len: u32) -> Self {
        Self { words: &self.words[start as usize..][..len as usize], ..self }
    }
    fn load(self, index: u32) -> u32 {
        self.words[index as usize].get()
    }
    fn store(self, index: u32, value: u32) {
        self.words[index as usize].set(value);
    }
    fn fetch_add(self, index: u32, value: u32) -> u32 {
        self.atomically(index, |old| old + value)
    }
    fn fetch_min(self, index: u32, value: u32) -> u32 {
        self.atomically(index, |old| old.min(value))
    }
    fn swap(self, index: u32, value: u32) -> u32 {
        self.atomically(index, |_| value)
    }
    fn compare_swap(self, index: u32, expected: u32, value: u32) -> u32 {
        self.atomically(index, |old| if old == expected { value } else { old })
    }
}
