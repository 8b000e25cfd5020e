//! What a pipeline gives for one batch.

use crate::graph::Source;
use crate::memory::Buffer;
use crate::schema::to_arrow;
use crate::store::Store;
use crate::{Array, Product, Table, TableSchema};
use arrow_array::{ArrayRef, BinaryArray, ListArray, RecordBatch, StringArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use cessy_lane::{Row, starts};
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

/// The requested tables and products of one batch, in host memory.
pub struct Output {
    pub(crate) events: Range<u32>,
    pub(crate) raw_bytes: usize,
    pub(crate) damaged: usize,
    pub(crate) tables: Vec<TableData>,
    pub(crate) products: Store,
}

impl Output {
    /// The batch's events, by their position in the job.
    pub fn events(&self) -> Range<u32> {
        self.events.clone()
    }

    /// The size of their raw data and input tables.
    pub fn raw_bytes(&self) -> usize {
        self.raw_bytes
    }

    /// How many of them have a [fault](crate::EventFault), and so were not reconstructed.
    pub fn damaged_events(&self) -> usize {
        self.damaged
    }

    /// The tables, in the order of the request.
    pub fn tables(&self) -> &[TableData] {
        &self.tables
    }

    /// The table with this name, if it was requested.
    pub fn table(&self, name: &str) -> Option<&TableData> {
        self.tables.iter().find(|table| table.schema.name() == name)
    }

    /// The product `P`, if it was [requested](crate::Request::product).
    pub fn product<P: Product>(&self) -> Option<&P> {
        self.products.find()
    }

    /// The rows of the batch's event number `event` in the product `Table<R>`, if that was requested.
    pub fn rows<R: Row>(&self, event: usize) -> Option<Vec<R>> {
        self.product::<Table<R>>().map(|table| table.rows(event).collect())
    }
}

/// One batch's rows of a table. Clones share the memory.
#[derive(Clone)]
pub struct TableData {
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) first_event: u32,
    pub(crate) event_starts: Array<u32>,
    /// By stored column; `None` where it was not fetched.
    pub(crate) stored: Vec<Option<Buffer>>,
}

impl TableData {
    /// Its name and columns.
    pub fn schema(&self) -> &TableSchema {
        &self.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        starts::total(&self.event_starts) as usize
    }

    /// The size of the stored columns.
    pub fn stored_bytes(&self) -> usize {
        self.stored.iter().flatten().map(Buffer::len).sum()
    }

    /// Where each event's rows start, then where the last one's end.
    pub fn event_starts(&self) -> &[u32] {
        &self.event_starts
    }

    /// The schema's column number `index`. A stored column is not copied; a derived one, such as
    /// `event`, is computed now.
    ///
    /// # Panics
    /// If the table was [kept on the device](crate::Request::keep_on_device).
    pub fn column(&self, index: usize) -> ArrayRef {
        let stored = |column: usize| self.stored[column].as_ref().expect("kept on the device");
        let derived: Vec<u32> = match &self.schema.sources[index] {
            Source::Stored(column) => {
                return to_arrow(stored(*column), self.schema.arrow().field(index).data_type());
            }
            Source::Text { key, texts } => {
                let texts = stored(*key).values::<u8>().iter().map(|&key| texts[usize::from(key)]);
                return Arc::new(StringArray::from_iter_values(texts));
            }
            Source::Bytes { lengths, values } => {
                let lengths = stored(*lengths).values::<u16>().iter().map(|&len| len.into());
                let offsets = OffsetBuffer::from_lengths(lengths);
                return Arc::new(BinaryArray::new(offsets, stored(*values).to_arrow(), None));
            }
            Source::List { lengths, items } => {
                let lengths = stored(*lengths).values::<u8>().iter().map(|&len| usize::from(len));
                let items = Vec::from_iter(items.iter().map(|&item| stored(item).values::<u32>()));
                let rows = lengths.clone().enumerate();
                let values =
                    rows.flat_map(|(row, len)| items[..len].iter().map(move |item| item[row]));
                let item = Arc::new(Field::new_list_field(DataType::UInt32, false));
                let values = Arc::new(UInt32Array::from(Vec::from_iter(values)));
                return Arc::new(ListArray::new(
                    item,
                    OffsetBuffer::from_lengths(lengths),
                    values,
                    None,
                ));
            }
            Source::Constant(value) => vec![*value; self.rows()],
            Source::Event => {
                let mut events = Vec::with_capacity(self.rows());
                for (event, [start, end]) in
                    (self.first_event..).zip(self.event_starts.array_windows())
                {
                    events.extend(repeat_n(event, (end - start) as usize));
                }
                events
            }
            Source::Lookup { key, values } => {
                let values: &[u32] = values;
                stored(*key).values::<u16>().iter().map(|&key| values[usize::from(key)]).collect()
            }
        };
        Arc::new(UInt32Array::from(derived))
    }

    /// All columns, as in [`column`](Self::column).
    pub fn to_arrow(&self) -> RecordBatch {
        let columns = (0..self.schema.sources.len()).map(|index| self.column(index)).collect();
        RecordBatch::try_new(self.schema.arrow().clone(), columns)
            .expect("columns match the schema")
    }
}
