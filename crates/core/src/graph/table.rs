//! How a product appears as a named table.

use crate::memory::Buffer;
use crate::store::{Key, Store};
use crate::{Array, Device, Gpu, OnDevice, Product, Result, Table};
use cessy_lane::{ColumnInfo, ElementType, Row};
use std::sync::Arc;

/// A product that is a table or holds one.
pub trait HasTable: Product {
    /// The table's row.
    type Row: Row;
    /// The table on the host.
    fn table(&self) -> &Table<Self::Row>;
    /// The table on the device.
    fn device_table(on_device: &OnDevice<Self>) -> &Table<Self::Row, Device>;
}

impl<R: Row> HasTable for Table<R> {
    type Row = R;
    fn table(&self) -> &Self {
        self
    }
    fn device_table(on_device: &Table<R, Device>) -> &Table<R, Device> {
        on_device
    }
}

const EVENT: ColumnInfo = ColumnInfo {
    name: "event",
    element: ElementType::U32,
    unit: "",
    doc: "The event's position in the job's inputs, from 0.",
};

/// Where a column's values come from. Only stored ones cross the bus.
#[derive(Clone)]
pub(crate) enum Source<V> {
    /// Expanded from the event starts.
    Event,
    /// The row's column with this number.
    Stored(usize),
    /// `values[key]`, where `key` is a stored `u16` column.
    Lookup { key: usize, values: V },
}

type LookupValues = Arc<dyn Fn(&Store) -> Array<u32> + Send + Sync>;
/// Gives the event starts on the host, and all stored columns: on the GPU if one is passed.
pub(crate) type Parts = fn(&Store, Option<&Gpu>) -> Result<(Array<u32>, Vec<Buffer>)>;

/// A table on offer.
pub struct TableDefinition {
    /// The name in requests and of its file.
    pub name: &'static str,
    /// What its rows are.
    pub doc: &'static str,
    pub(crate) product: Key,
    pub(crate) lookup_conditions: Vec<Key>,
    pub(crate) sources: Vec<(ColumnInfo, Source<LookupValues>)>,
    pub(crate) parts: Parts,
}

impl TableDefinition {
    pub(super) fn of<P: HasTable>(name: &'static str, doc: &'static str) -> Self {
        let stored = P::Row::COLUMNS.iter().enumerate().map(|(i, &info)| (info, Source::Stored(i)));
        let sources = [(EVENT, Source::Event)].into_iter().chain(stored).collect();
        let parts = |store: &Store, gpu: Option<&Gpu>| match gpu {
            None => {
                let table = store.on_host::<P>().table();
                Ok((table.event_starts.clone(), table.columns.buffers.clone()))
            }
            Some(gpu) => {
                let (starts, filled) =
                    P::device_table(store.on_device::<P>()).download_starts(gpu)?;
                Ok((starts, filled.buffers))
            }
        };
        Self { name, doc, product: Key::of::<P>(), lookup_conditions: Vec::new(), sources, parts }
    }

    /// Adds the `u32` column `name` after the column `key`, as `values(conditions)[key]`. It is
    /// only computed when a file or a caller needs it.
    ///
    /// # Panics
    /// If `key` is not a stored `u16` column.
    pub fn lookup<C: Product>(
        &mut self,
        (name, doc): (&'static str, &'static str),
        key: &str,
        values: fn(&C) -> Array<u32>,
    ) -> &mut Self {
        let found =
            self.sources.iter().enumerate().find_map(|(place, (info, source))| match source {
                Source::Stored(stored) if info.name == key && info.element == ElementType::U16 => {
                    Some((place, *stored))
                }
                _ => None,
            });
        let (place, key) = found.expect("the key of a lookup is a stored u16 column");
        let values: LookupValues = Arc::new(move |store| values(store.on_host()));
        let info = ColumnInfo { name, element: ElementType::U32, unit: "", doc };
        self.sources.insert(place + 1, (info, Source::Lookup { key, values }));
        self.lookup_conditions.push(Key::of::<C>());
        self
    }

    /// All its columns, starting with `event`.
    pub fn columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.sources.iter().map(|(info, _)| info)
    }
}
