//! The passes over a batch: finding channels on both processors, and the GPU's clustering.
//!
//! A batch has some 100,000 modules with about 30 samples each, so a thread takes a whole module
//! and follows it in strip order, as the rounding requires. Sizes are not known in advance, so such
//! kernels run twice: first to count, then to write.

mod channels;
mod cluster;
mod tables;

pub use channels::FindChannels;
pub use cluster::{Clustering, CountClusters, WriteClusters};
pub use tables::{ListDigis, ListErrors};

use crate::physics::cabling::{NO_ROW, STRIP_BITS, Tables};
use crate::physics::channel::{Channel, Digi};
use cessy_lane::In;

/// The samples of a batch, by event and module.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Samples<'a> {
    pub events: u32,
    pub bytes: In<'a, u8>,
    pub channels: In<'a, Channel>,
    pub tables: Tables<'a>,
}

impl Samples<'_> {
    /// Modules in all events.
    #[inline(always)]
    pub fn modules(&self) -> usize {
        self.events as usize * self.tables.modules.len()
    }

    /// The event of the batch's module number `index`, and its channels with their rows.
    #[inline(always)]
    fn module(&self, index: usize) -> (usize, impl Iterator<Item = (usize, Channel)>) {
        let modules = self.tables.modules.len() as u32;
        let (event, module) =
            ((index as u32 / modules) as usize, (index as u32 % modules) as usize);
        let channels = &self.channels[event * self.tables.connections.len()..];
        let rows = self.tables.modules[module].iter().filter(|&&row| row != NO_ROW);
        (event, rows.map(|&row| (row as usize, channels[row as usize])))
    }

    /// Calls `visit` for each digi of the batch's module number `index`.
    #[inline(always)]
    pub fn for_each_digi(&self, index: usize, mut visit: impl FnMut(Digi)) {
        for (row, channel) in self.module(index).1 {
            let position = self.tables.connections[row].position;
            let (module, first) = ((position >> STRIP_BITS) as u16, position % (1 << STRIP_BITS));
            channel.for_each_sample(&self.bytes, |strip, adc| {
                visit(Digi { module, strip: (first + strip) as u16, adc: adc as u16 });
            });
        }
    }
}
