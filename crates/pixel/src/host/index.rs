//! Finding hits by module, layer and azimuth.

use super::Hits;
use crate::physics::hit::{PHI_BINS, phi_bin};
use crate::physics::topology::{LAYER_STARTS, LAYERS, MODULES};
use cessy_lane::starts::range;
use std::ops::Range;

/// The index of one event's hits. It gives hit numbers, which count from the event's first hit.
#[derive(Clone, Copy)]
pub struct EventIndex<'a> {
    module_starts: &'a [u32],
    phi_starts: &'a [u32],
    by_phi: &'a [u32],
}

impl Hits {
    /// The index of the batch's event number `event`.
    pub fn index(&self, event: usize) -> EventIndex<'_> {
        EventIndex {
            module_starts: &self.module_starts[event * MODULES..][..=MODULES],
            phi_starts: &self.phi_starts[event * LAYERS * PHI_BINS..][..=LAYERS * PHI_BINS],
            by_phi: &self.by_phi,
        }
    }
}

impl<'a> EventIndex<'a> {
    /// The hits of a module.
    pub fn module(&self, module: usize) -> Range<u32> {
        self.module_start(module)..self.module_start(module + 1)
    }

    /// The hits of a layer: 0-3 in the barrel, 4-6 the discs at +z, 7-9 those at -z.
    pub fn layer(&self, layer: usize) -> Range<u32> {
        let [first, end] = [layer, layer + 1].map(|layer| LAYER_STARTS[layer] as usize);
        self.module_start(first)..self.module_start(end)
    }

    /// The hits of a layer whose [`phi_bin`] is `bin`, in ascending order.
    ///
    /// # Panics
    /// If there is no such layer or bin.
    pub fn phi_bin(&self, layer: usize, bin: usize) -> &'a [u32] {
        let starts = &self.phi_starts[layer * PHI_BINS..][..=PHI_BINS];
        &self.by_phi[range(starts, bin)]
    }

    fn module_start(&self, module: usize) -> u32 {
        self.module_starts[module] - self.module_starts[0]
    }
}

/// A counting sort of each layer, on the CPU.
pub(super) fn fill(
    module_starts: &[u32],
    iphi: &[i16],
    phi_starts: &mut [u32],
    by_phi: &mut [u32],
) {
    let (layers, end) = phi_starts.as_chunks_mut::<PHI_BINS>();
    end[0] = iphi.len() as u32;
    for (i, bin_starts) in layers.iter_mut().enumerate() {
        let starts = &module_starts[i / LAYERS * MODULES..];
        let [first, end] = [0, 1].map(|k| starts[LAYER_STARTS[i % LAYERS + k] as usize]);
        let iphi = &iphi[first as usize..end as usize];
        let mut cursors = [0; PHI_BINS];
        iphi.iter().for_each(|&iphi| cursors[phi_bin(iphi)] += 1);
        cursors.iter_mut().fold(first, |start, cursor| start + std::mem::replace(cursor, start));
        *bin_starts = cursors;
        for (hit, &iphi) in (first - starts[0]..).zip(iphi) {
            let cursor = &mut cursors[phi_bin(iphi)];
            by_phi[*cursor as usize] = hit;
            *cursor += 1;
        }
    }
}
