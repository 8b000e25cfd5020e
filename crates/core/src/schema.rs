//! A requested table's columns.

use crate::graph::Source;
use crate::memory::Buffer;
use crate::store::Store;
use crate::{Array, TableDefinition};
use arrow_array::{ArrayRef, PrimitiveArray, downcast_primitive};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use cessy_lane::{ColumnInfo, ElementType};
use std::collections::HashMap;
use std::sync::Arc;

/// The name and columns of a table in a pipeline's output.
pub struct TableSchema {
    name: &'static str,
    arrow: SchemaRef,
    pub(crate) sources: Vec<Source<Array<u32>>>,
}

impl TableSchema {
    /// `table`, narrowed to `event` and the columns `only` unless that is empty.
    pub(crate) fn new(table: &TableDefinition, only: &[String], conditions: &Store) -> Self {
        let kept = table.sources.iter().filter(|(info, source)| {
            only.is_empty()
                || only.iter().any(|name| name == info.name)
                || matches!(source, Source::Event)
        });
        let (fields, sources): (Vec<_>, _) = kept
            .map(|(info, source)| {
                let source = match *source {
                    Source::Event => Source::Event,
                    Source::List { lengths, ref items } => {
                        Source::List { lengths, items: items.clone() }
                    }
                    Source::Constant(value) => Source::Constant(value),
                    Source::Stored(column) => Source::Stored(column),
                    Source::Text { key, texts } => Source::Text { key, texts },
                    Source::Bytes { lengths, values } => Source::Bytes { lengths, values },
                    Source::Lookup { key, ref values } => {
                        Source::Lookup { key, values: values(conditions) }
                    }
                };
                (field(info), source)
            })
            .unzip();
        Self { name: table.name, arrow: Arc::new(Schema::new(fields)), sources }
    }

    /// The table's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its Arrow schema. No field is nullable; each has a `description`, and a `unit` if any.
    pub fn arrow(&self) -> &SchemaRef {
        &self.arrow
    }

    /// Whether the stored column with this number is needed.
    pub(crate) fn needs(&self, stored: usize) -> bool {
        self.sources.iter().any(|source| match *source {
            Source::Event | Source::Constant(_) => false,
            Source::Stored(key) | Source::Lookup { key, .. } | Source::Text { key, .. } => {
                key == stored
            }
            Source::List { lengths, ref items } => lengths == stored || items.contains(&stored),
            Source::Bytes { lengths, values } => [lengths, values].contains(&stored),
        })
    }
}

/// The values of a stored column, without a copy.
pub(crate) fn to_arrow(values: &Buffer, data_type: &DataType) -> ArrayRef {
    macro_rules! array {
        ($type:ty) => {
            Arc::new(PrimitiveArray::<$type>::new(values.to_arrow().into(), None))
        };
    }
    downcast_primitive! {
        data_type => (array),
        other => unreachable!("no stored column is of type {other}"),
    }
}

pub(crate) fn data_type(element: ElementType) -> DataType {
    match element {
        ElementType::U8 => DataType::UInt8,
        ElementType::I8 => DataType::Int8,
        ElementType::U16 => DataType::UInt16,
        ElementType::I16 => DataType::Int16,
        ElementType::U32 => DataType::UInt32,
        ElementType::I32 => DataType::Int32,
        ElementType::U64 => DataType::UInt64,
        ElementType::F32 => DataType::Float32,
        ElementType::F64 => DataType::Float64,
        ElementType::Binary => DataType::Binary,
        ElementType::List => DataType::new_list(DataType::UInt32, false),
        ElementType::Text => DataType::Utf8,
    }
}

fn field(column: &ColumnInfo) -> Field {
    let metadata = [("description", column.doc), ("unit", column.unit)];
    let metadata = metadata.into_iter().filter(|(_, text)| !text.is_empty());
    let metadata: HashMap<String, String> =
        metadata.map(|(key, text)| (key.into(), text.into())).collect();
    Field::new(column.name, data_type(column.element), false).with_metadata(metadata)
}
