//! One step of reconstruction.

use crate::store::{Key, Store};
use crate::{Cpu, Gpu, OnDevice, Product, Result};

/// Turns products into further products, a batch at a time.
///
/// An event's result must not depend on the other events of its batch.
pub trait Stage: Send + Sync + 'static {
    /// A tuple of the products and conditions that it reads.
    type Inputs: Inputs;
    /// What it makes: a product, or a tuple of them. One that is only made when
    /// [wanted](Cpu::wants) is an `Option`.
    type Outputs: Outputs;

    /// Processes a batch on one core.
    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Self::Outputs>;
}

/// A stage that also runs on a GPU, with the same bits.
pub trait GpuStage: Stage {
    /// Whether it does so little per byte that a few cores finish before the copies do.
    const IS_BOUND_BY_COPIES: bool = false;

    /// Queues the work for a batch.
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<DeviceOutputs<Self>>;
}

/// References to a stage's inputs on the host.
pub type HostInputs<'a, S> = <<S as Stage>::Inputs as Inputs>::OnHost<'a>;
/// References to a stage's inputs on the device.
pub type DeviceInputs<'a, S> = <<S as Stage>::Inputs as Inputs>::OnDevice<'a>;
/// A stage's outputs on the device.
pub type DeviceOutputs<S> = <<S as Stage>::Outputs as Outputs>::OnDevice;

/// A tuple of one to five products.
pub trait Inputs {
    /// References to them on the host.
    type OnHost<'a>;
    /// References to them on the device.
    type OnDevice<'a>;
    #[doc(hidden)]
    fn keys() -> Vec<Key>;
    #[doc(hidden)]
    fn on_host(store: &Store) -> Self::OnHost<'_>;
    #[doc(hidden)]
    fn on_device(store: &Store) -> Self::OnDevice<'_>;
}

/// A product, an optional product, or a tuple of up to five of those.
pub trait Outputs {
    /// The same on the device.
    type OnDevice;
    #[doc(hidden)]
    fn keys() -> Vec<Key>;
    #[doc(hidden)]
    fn put(self, store: &mut Store);
    #[doc(hidden)]
    fn put_on_device(outputs: Self::OnDevice, store: &mut Store);
}

impl<P: Product> Outputs for P {
    type OnDevice = OnDevice<P>;
    fn keys() -> Vec<Key> {
        vec![Key::of::<P>()]
    }
    fn put(self, store: &mut Store) {
        store.put(self);
    }
    fn put_on_device(product: OnDevice<P>, store: &mut Store) {
        store.put_on_device::<P>(product);
    }
}

impl<O: Outputs> Outputs for Option<O> {
    type OnDevice = Option<O::OnDevice>;
    fn keys() -> Vec<Key> {
        O::keys()
    }
    fn put(self, store: &mut Store) {
        self.into_iter().for_each(|outputs| outputs.put(store));
    }
    fn put_on_device(outputs: Self::OnDevice, store: &mut Store) {
        outputs.into_iter().for_each(|outputs| O::put_on_device(outputs, store));
    }
}

macro_rules! tuple {
    ($($type:ident $index:tt),+) => {
        impl<$($type: Product),+> Inputs for ($($type,)+) {
            type OnHost<'a> = ($(&'a $type,)+);
            type OnDevice<'a> = ($(&'a OnDevice<$type>,)+);
            fn keys() -> Vec<Key> {
                vec![$(Key::of::<$type>()),+]
            }
            fn on_host(store: &Store) -> Self::OnHost<'_> {
                ($(store.on_host::<$type>(),)+)
            }
            fn on_device(store: &Store) -> Self::OnDevice<'_> {
                ($(store.on_device::<$type>(),)+)
            }
        }

        impl<$($type: Outputs),+> Outputs for ($($type,)+) {
            type OnDevice = ($($type::OnDevice,)+);
            fn keys() -> Vec<Key> {
                [$($type::keys()),+].concat()
            }
            fn put(self, store: &mut Store) {
                $(self.$index.put(store);)+
            }
            fn put_on_device(outputs: Self::OnDevice, store: &mut Store) {
                $($type::put_on_device(outputs.$index, store);)+
            }
        }
    };
}
tuple!(A 0);
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
