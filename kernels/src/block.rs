//! `Block` and `Words` on real hardware.

use cessy_lane::{Block, WARP, WARPS, Words};
use core::arch::{asm, nvptx};
use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const WHOLE_WARP: u32 = u32::MAX;

// Intrinsics rather than `asm!`, because LLVM knows that these are convergent.
unsafe extern "C" {
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle(threads: u32, value: u32, lane: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.match.any.sync.i32"]
    fn match_any(threads: u32, value: u32) -> u32;
}

/// A block with `WORDS` words of shared memory for its kernel.
pub struct Cuda<const WORDS: u32>(Shared);

impl<const WORDS: u32> Cuda<WORDS> {
    /// Declares the shared memory, for which Rust has no syntax. Call it once per kernel.
    #[inline(always)]
    pub fn new() -> Self {
        let address;
        // SAFETY: this only takes the address of a new array; the braces keep its name local.
        unsafe {
            asm!(
                "{{ .shared .align 16 .b32 words[{len}];",
                "mov.u32 {address}, words; }}",
                address = out(reg32) address,
                len = const WARPS + WORDS,
                options(nostack),
            );
        }
        Self(Shared { address, len: WARPS + WORDS })
    }
}

// SAFETY (all blocks): the intrinsics only need what the trait asks of its callers.
impl<const WORDS: u32> Block for Cuda<WORDS> {
    #[inline(always)]
    fn index(&self) -> u32 {
        unsafe { nvptx::_block_idx_x() }
    }
    #[inline(always)]
    fn thread(&self) -> u32 {
        unsafe { nvptx::_thread_idx_x() }
    }
    #[inline(always)]
    fn sync(&self) {
        unsafe { nvptx::_syncthreads() }
    }
    #[inline(always)]
    fn shuffle(&self, value: u32, lane: u32) -> u32 {
        unsafe { shuffle(WHOLE_WARP, value, lane, WARP - 1) }
    }
    #[inline(always)]
    fn matching(&self, value: u32) -> u32 {
        unsafe { match_any(WHOLE_WARP, value) }
    }
    #[inline(always)]
    fn shared(&self) -> impl Words {
        self.0.part(WARPS, WORDS)
    }
    #[inline(always)]
    fn warp_totals(&self) -> impl Words {
        self.0.part(0, WARPS)
    }
    #[inline(always)]
    fn global<'a>(&'a self, words: &'a [Cell<u32>]) -> impl Words {
        Global(words)
    }
}

/// Words of shared memory. Explicit `.shared` instructions are nearly twice as fast as the
/// generic ones that a slice would give.
#[derive(Clone, Copy)]
struct Shared {
    address: u32,
    len: u32,
}

impl Shared {
    #[inline(always)]
    fn at(self, index: u32) -> u32 {
        assert!(index < self.len);
        self.address + 4 * index
    }
}

/// Methods that apply one instruction to a word of shared memory and return its old value.
macro_rules! instructions {
    ($($method:ident($($operand:ident),*) => $instruction:literal;)+) => {$(
        #[inline(always)]
        fn $method(self, index: u32 $(, $operand: u32)*) -> u32 {
            let old;
            // SAFETY: `at` checks the index.
            unsafe {
                asm!($instruction, out(reg32) old, in(reg32) self.at(index), $(in(reg32) $operand,)*
                    options(nostack));
            }
            old
        }
    )+};
}

impl Words for Shared {
    #[inline(always)]
    fn part(self, start: u32, len: u32) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        Self { address: self.address + 4 * start, len }
    }

    #[inline(always)]
    fn store(self, index: u32, value: u32) {
        // SAFETY: `at` checks the index.
        unsafe {
            asm!("st.shared.u32 [{}], {};", in(reg32) self.at(index), in(reg32) value, options(nostack));
        }
    }

    instructions! {
        load() => "ld.shared.u32 {}, [{}];";
        fetch_add(value) => "atom.shared.add.u32 {}, [{}], {};";
        fetch_min(value) => "atom.shared.min.u32 {}, [{}], {};";
        swap(value) => "atom.shared.exch.b32 {}, [{}], {};";
        compare_swap(expected, value) => "atom.shared.cas.b32 {}, [{}], {}, {};";
    }
}

/// Words of device memory.
#[derive(Clone, Copy)]
struct Global<'a>(&'a [Cell<u32>]);

impl Global<'_> {
    #[inline(always)]
    fn atomic(&self, index: u32) -> &AtomicU32 {
        // SAFETY: the cell is valid and aligned, and `Words` forbids plain accesses that race.
        unsafe { AtomicU32::from_ptr(self.0[index as usize].as_ptr()) }
    }
}

impl Words for Global<'_> {
    #[inline(always)]
    fn part(self, start: u32, len: u32) -> Self {
        Self(&self.0[start as usize..][..len as usize])
    }
    #[inline(always)]
    fn load(self, index: u32) -> u32 {
        self.0[index as usize].get()
    }
    #[inline(always)]
    fn store(self, index: u32, value: u32) {
        self.0[index as usize].set(value);
    }
    #[inline(always)]
    fn fetch_add(self, index: u32, value: u32) -> u32 {
        self.atomic(index).fetch_add(value, Relaxed)
    }
    #[inline(always)]
    fn fetch_min(self, index: u32, value: u32) -> u32 {
        self.atomic(index).fetch_min(value, Relaxed)
    }
    #[inline(always)]
    fn swap(self, index: u32, value: u32) -> u32 {
        self.atomic(index).swap(value, Relaxed)
    }
    #[inline(always)]
    fn compare_swap(self, index: u32, expected: u32, value: u32) -> u32 {
        let (Ok(old) | Err(old)) =
            self.atomic(index).compare_exchange(expected, value, Relaxed, Relaxed);
        old
    }
}
