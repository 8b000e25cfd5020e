//! What stages pass to each other.

use crate::memory::copy_each;
use crate::{Array, Columns, Device, Gpu, Result, Table};
use bytemuck::Pod;
use cessy_lane::Row;
use std::sync::Arc;

/// A value that can move between host and device. Its type is its identity in the graph.
///
/// [`product!`](crate::product!) implements this for a struct of products.
pub trait Product: Sized + Send + Sync + 'static {
    /// Its form on a device.
    type OnDevice: Send + Sync + 'static;
    /// Copies it to the device.
    fn upload(&self, gpu: &Gpu) -> Result<Self::OnDevice>;
    /// Copies it to the host.
    fn download(on_device: &Self::OnDevice, gpu: &Gpu) -> Result<Self>;
}

/// The form of the product `P` on a device.
pub type OnDevice<P> = <P as Product>::OnDevice;

/// Declares a struct, generic over its [`Memory`](crate::Memory), whose fields are products.
///
/// ```
/// use cessy_core::{Array, product};
/// product! {
///     /// Pedestals by channel.
///     pub struct Pedestals<M> {
///         pub mean: Array<f32, M>,
///         pub run: u32,
///     }
/// }
/// ```
#[macro_export]
macro_rules! product {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident<$memory:ident> {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name<$memory = $crate::Host> {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        impl $crate::Product for $name {
            type OnDevice = $name<$crate::Device>;

            fn upload(&self, gpu: &$crate::Gpu) -> $crate::Result<Self::OnDevice> {
                Ok($name { $($field: $crate::Product::upload(&self.$field, gpu)?,)+ })
            }

            fn download(on_device: &Self::OnDevice, gpu: &$crate::Gpu) -> $crate::Result<Self> {
                Ok($name { $($field: $crate::Product::download(&on_device.$field, gpu)?,)+ })
            }
        }
    };
}

/// Makes a cheaply cloned type a [`Product`] that stays on the host, where GPU stages see it too.
#[macro_export]
macro_rules! host_product {
    ($type:ty $(where $parameter:ident)?) => {
        impl$(<$parameter: Send + Sync + 'static>)? $crate::Product for $type {
            type OnDevice = Self;

            fn upload(&self, _: &$crate::Gpu) -> $crate::Result<Self> {
                Ok(Clone::clone(self))
            }

            fn download(on_device: &Self, _: &$crate::Gpu) -> $crate::Result<Self> {
                Ok(Clone::clone(on_device))
            }
        }
    };
}

host_product!(u32);
host_product!(usize);
host_product!(Arc<T> where T);

impl<T: Pod> Product for Array<T> {
    type OnDevice = Array<T, Device>;

    fn upload(&self, gpu: &Gpu) -> Result<Self::OnDevice> {
        gpu.upload_buffer(&self.buffer).map(Array::from_buffer)
    }

    fn download(on_device: &Self::OnDevice, gpu: &Gpu) -> Result<Self> {
        Ok(Self::from_buffer(gpu.download([on_device.buffer.clone()])?.remove(0)))
    }
}

impl<R: Row> Product for Columns<R> {
    type OnDevice = Columns<R, Device>;

    fn upload(&self, gpu: &Gpu) -> Result<Self::OnDevice> {
        copy_each(&self.buffers, |buffer| gpu.upload_buffer(buffer)).map(Columns::from_buffers)
    }

    fn download(on_device: &Self::OnDevice, gpu: &Gpu) -> Result<Self> {
        gpu.download(on_device.buffers.iter().cloned()).map(Self::from_buffers)
    }
}

impl<R: Row> Product for Table<R> {
    type OnDevice = Table<R, Device>;

    fn upload(&self, gpu: &Gpu) -> Result<Self::OnDevice> {
        Ok(Table {
            event_starts: self.event_starts.upload(gpu)?,
            columns: self.columns.upload(gpu)?,
        })
    }

    fn download(on_device: &Self::OnDevice, gpu: &Gpu) -> Result<Self> {
        let (event_starts, filled) = on_device.download_starts(gpu)?;
        Ok(Self { event_starts, columns: Columns::download(&filled, gpu)? })
    }
}

impl<R: Row> Table<R, Device> {
    /// The event starts on the host, and the columns cut down to the rows in use.
    pub(crate) fn download_starts(&self, gpu: &Gpu) -> Result<(Array<u32>, Columns<R, Device>)> {
        let event_starts = Array::<u32>::download(&self.event_starts, gpu)?;
        let mut filled = self.columns.clone();
        filled.truncate(event_starts[self.events()] as usize);
        Ok((event_starts, filled))
    }
}
