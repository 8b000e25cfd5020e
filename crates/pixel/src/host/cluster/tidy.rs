//! The CPU's slower path, for a fragment that repeats a pixel or splits a module.

use super::labeller::{Pixels, Untidy};
use crate::physics::cluster::NO_CLUSTER;
use crate::physics::word::Address;

/// How often each pixel of one module occurs. Zero between modules.
#[derive(Default)]
pub(super) struct Copies(Vec<u8>);

impl Copies {
    /// Lends the counts of one module's `pixels`, by cell.
    fn count<T>(
        &mut self,
        pixels: impl Iterator<Item = Address> + Clone,
        read: impl FnOnce(&[u8]) -> T,
    ) -> T {
        self.0.resize(Address::CELLS, 0);
        let cells = pixels.map(Address::cell);
        cells.clone().for_each(|cell| self.0[cell] = self.0[cell].saturating_add(1));
        let result = read(&self.0);
        cells.for_each(|cell| self.0[cell] = 0);
        result
    }

    /// Whether a usable pixel occurs twice among the words of one module.
    pub fn has_repeat(&mut self, addresses: &[u32]) -> bool {
        let mut pixels = addresses.iter().map(|&a| Address(a)).filter(|a| a.is_usable());
        self.count(pixels.clone(), |copies| pixels.any(|pixel| copies[pixel.cell()] > 1))
    }
}

#[derive(Default)]
pub(super) struct Tidier {
    copies: Copies,
}

impl Tidier {
    /// Calls `label` on the usable pixels that occur once, grouped by module and otherwise in
    /// their order, and carries the labels back to the words.
    #[cold]
    pub fn label_tidied(
        &mut self,
        pixels: Pixels,
        labels: Option<&mut [u32]>,
        label: impl FnOnce(Pixels, Option<&mut [u32]>) -> Result<(), Untidy>,
    ) {
        let order = self.order(pixels.addresses);
        let pick = |values: &[u32]| Vec::from_iter(order.iter().map(|&i| values[i as usize]));
        let (addresses, signals) = (&pick(pixels.addresses), &pick(pixels.signals));
        let mut tidy_labels = labels.is_some().then(|| vec![0; order.len()]);
        label(Pixels { addresses, signals }, tidy_labels.as_deref_mut())
            .expect("the conditions put each module on one FED");
        if let Some((labels, tidy_labels)) = labels.zip(tidy_labels) {
            labels.fill(NO_CLUSTER);
            order.iter().zip(tidy_labels).for_each(|(&i, label)| labels[i as usize] = label);
        }
    }

    fn order(&mut self, addresses: &[u32]) -> Vec<u32> {
        let address = |&i: &u32| Address(addresses[i as usize]);
        let mut usable =
            Vec::from_iter((0..addresses.len() as u32).filter(|i| address(i).is_usable()));
        // With a few dozen distinct keys, the standard stable sort takes linear time.
        usable.sort_by_key(|i| address(i).module());

        let mut order = Vec::with_capacity(usable.len());
        for module in usable.chunk_by(|a, b| address(a).module() == address(b).module()) {
            self.copies.count(module.iter().map(address), |copies| {
                order.extend(module.iter().filter(|i| copies[address(i).cell()] == 1));
            });
        }
        order
    }
}
