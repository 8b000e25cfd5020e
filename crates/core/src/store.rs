//! The products of one batch, with their types erased.

use crate::{Gpu, OnDevice, Product, Result};
use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

type Erased = Arc<dyn Any + Send + Sync>;

/// Where a stage runs, or a product lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Host,
    Device,
}

/// A product's type, as a value.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    /// Copies the product to the given side from the other one.
    transfer: fn(&Store, Side, &Gpu) -> Result<Erased>,
}

impl Key {
    pub(crate) fn of<P: Product>() -> Self {
        let transfer = |store: &Store, to, gpu: &Gpu| -> Result<Erased> {
            Ok(match to {
                Side::Host => Arc::new(P::download(store.on_device::<P>(), gpu)?),
                Side::Device => Arc::new(store.on_host::<P>().upload(gpu)?),
            })
        };
        Self { id: TypeId::of::<P>(), name: type_name::<P>(), transfer }
    }
}

/// Products by type and side.
#[derive(Clone, Default)]
pub struct Store(HashMap<(TypeId, Side), Erased>);

impl Store {
    pub(crate) fn put<P: Product>(&mut self, product: P) {
        self.0.insert((TypeId::of::<P>(), Side::Host), Arc::new(product));
    }

    pub(crate) fn put_on_device<P: Product>(&mut self, product: OnDevice<P>) {
        self.0.insert((TypeId::of::<P>(), Side::Device), Arc::new(product));
    }

    pub(crate) fn has(&self, key: Key, side: Side) -> bool {
        self.0.contains_key(&(key.id, side))
    }

    pub(crate) fn find<P: Product>(&self) -> Option<&P> {
        self.0.get(&(TypeId::of::<P>(), Side::Host))?.downcast_ref()
    }

    pub(crate) fn on_host<P: Product>(&self) -> &P {
        self.find().expect("the pipeline provides a stage's inputs")
    }

    pub(crate) fn on_device<P: Product>(&self) -> &OnDevice<P> {
        let erased = self.0.get(&(TypeId::of::<P>(), Side::Device));
        erased
            .and_then(|erased| erased.downcast_ref())
            .expect("the pipeline provides a stage's inputs")
    }

    /// Makes sure that the product is on `side`. Without a GPU, everything is on the host.
    pub(crate) fn bring(&mut self, key: Key, side: Side, gpu: Option<&Gpu>) -> Result<()> {
        if let Some(gpu) = gpu
            && !self.has(key, side)
        {
            let moved = (key.transfer)(self, side, gpu)?;
            self.0.insert((key.id, side), moved);
        }
        Ok(())
    }

    /// Drops all but the host forms of `keys`.
    pub(crate) fn keep_on_host(&mut self, keys: &[Key]) {
        self.0.retain(|&(id, side), _| side == Side::Host && keys.iter().any(|key| key.id == id));
    }
}
