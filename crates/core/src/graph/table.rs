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
    /// The same in every row.
    Constant(u32),
    /// The row's column with this number.
    Stored(usize),
    /// `values[key]`, where `key` is a stored `u16` column.
    Lookup { key: usize, values: V },
    /// `texts[key]`, where `key` is a stored `u8` column.
    Text { key: usize, texts: &'static [&'static str] },
    /// A stored buffer, cut into pieces by the stored `u16` column `lengths`.
    Bytes { lengths: usize, values: usize },
    /// The first values of the stored `u32` columns `items`, as many as the stored `u8` column `lengths` says.
    List { lengths: usize, items: Vec<usize> },
}

type LookupValues = Arc<dyn Fn(&Store) -> Array<u32> + Send + Sync>;
/// Gives the event starts on the host, and all stored buffers: on the GPU if one is passed.
pub(crate) type Parts =
    Arc<dyn Fn(&Store, Option<&Gpu>) -> Result<(Array<u32>, Vec<Buffer>)> + Send + Sync>;
/// A column's name and description.
type Label = (&'static str, &'static str);

/// A table on offer.
#[derive(Clone)]
pub struct TableDefinition {
    /// The name in requests and of its file.
    pub name: &'static str,
    /// What its rows are.
    pub doc: &'static str,
    pub(crate) product: Key,
    pub(crate) lookup_conditions: Vec<Key>,
    pub(crate) sources: Vec<(ColumnInfo, Source<LookupValues>)>,
    pub(crate) parts: Parts,
    buffers: usize,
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
        Self {
            name,
            doc,
            product: Key::of::<P>(),
            lookup_conditions: Vec::new(),
            sources,
            parts: Arc::new(parts),
            buffers: P::Row::COLUMNS.len(),
        }
    }

    /// Adds a `u32` column after the column `key`, as `values(conditions)[key]`. It is
    /// only computed when a file or a caller needs it.
    ///
    /// # Panics
    /// If `key` is not a stored `u16` column.
    pub fn lookup<C: Product>(
        &mut self,
        label: Label,
        key: &str,
        values: fn(&C) -> Array<u32>,
    ) -> &mut Self {
        let (place, key) = self.stored(key, ElementType::U16);
        let values: LookupValues = Arc::new(move |store| values(store.on_host()));
        self.lookup_conditions.push(Key::of::<C>());
        self.insert(place + 1, label, ElementType::U32, Source::Lookup { key, values })
    }

    /// Likewise adds a text column, as `texts[key]` for a stored `u8` column.
    pub fn text(&mut self, label: Label, key: &str, texts: &'static [&'static str]) -> &mut Self {
        let (place, key) = self.stored(key, ElementType::U8);
        self.insert(place + 1, label, ElementType::Text, Source::Text { key, texts })
    }

    /// Likewise adds a `u32` column at the end that has one value.
    pub fn constant(&mut self, label: Label, value: u32) -> &mut Self {
        self.insert(self.sources.len(), label, ElementType::U32, Source::Constant(value))
    }

    /// Replaces the `u32` columns `items` by a list of each row's first few. The `u8` column `lengths`
    /// says how many.
    pub fn list(&mut self, label: Label, lengths: &str, items: &[&str]) -> &mut Self {
        let source = Source::List {
            lengths: self.stored(lengths, ElementType::U8).1,
            items: items.iter().map(|item| self.stored(item, ElementType::U32).1).collect(),
        };
        self.sources.retain(|(info, _)| !items.contains(&info.name));
        self.insert(self.sources.len(), label, ElementType::List, source)
    }

    /// Adds a binary column at the end. The product holds the bytes of all rows end to end, and
    /// the stored `u16` column `lengths` says how many each row has.
    pub fn bytes<P: Product>(
        &mut self,
        label: Label,
        lengths: &str,
        on_host: fn(&P) -> &Array<u8>,
        on_device: fn(&OnDevice<P>) -> &Array<u8, Device>,
    ) -> &mut Self {
        let source = Source::Bytes {
            lengths: self.stored(lengths, ElementType::U16).1,
            values: self.buffers,
        };
        let other_parts = self.parts.clone();
        self.buffers += 1;
        self.parts = Arc::new(move |store, gpu| {
            let (event_starts, mut buffers) = other_parts(store, gpu)?;
            buffers.push(match gpu {
                None => on_host(store.on_host()).buffer.clone(),
                Some(_) => on_device(store.on_device::<P>()).buffer.clone(),
            });
            Ok((event_starts, buffers))
        });
        self.insert(self.sources.len(), label, ElementType::Binary, source)
    }

    /// Leaves a column out, such as a key that means nothing outside the program.
    pub fn hide(&mut self, name: &str) -> &mut Self {
        self.sources.retain(|(info, _)| info.name != name);
        self
    }

    /// A stored column's place among all columns, and its number.
    fn stored(&self, name: &str, element: ElementType) -> (usize, usize) {
        let found =
            self.sources.iter().enumerate().find_map(|(place, (info, source))| match source {
                Source::Stored(number) if info.name == name && info.element == element => {
                    Some((place, *number))
                }
                _ => None,
            });
        found.unwrap_or_else(|| {
            panic!("{} has no stored {} column {name}", self.name, element.name())
        })
    }

    fn insert(
        &mut self,
        place: usize,
        (name, doc): Label,
        element: ElementType,
        source: Source<LookupValues>,
    ) -> &mut Self {
        self.sources.insert(place, (ColumnInfo { name, element, unit: "", doc }, source));
        self
    }

    /// All its columns, starting with `event`.
    pub fn columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.sources.iter().map(|(info, _)| info)
    }
}
