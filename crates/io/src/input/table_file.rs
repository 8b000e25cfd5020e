//! Cutting a table's file into events.

use crate::Result;
use crate::error::Context;
use crate::format::{places, read_columns};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, UInt32Array};
use arrow_schema::{DataType, Schema};
use arrow_select::concat::concat_batches;
use cessy_core::foreign;
use std::path::Path;
use std::sync::Arc;

const EVENT: &str = "event";

/// A table with an `event` column, which has been read through once.
#[derive(Clone, Debug)]
pub(crate) struct TableFile {
    pub path: Arc<Path>,
    pub rows: u64,
    /// Its lowest event number, if it has a row.
    pub first_event: Option<u32>,
    /// One more than its highest.
    pub events: u64,
    is_sorted: bool,
    in_memory: Option<Arc<[RecordBatch]>>,
}

fn event_numbers(rows: &RecordBatch, path: &Path) -> Result<UInt32Array> {
    let numbers = foreign::column(rows, EVENT)
        .and_then(|values| foreign::complete(EVENT, values, &DataType::UInt32));
    Ok(numbers.reading(path)?.as_primitive::<UInt32Type>().clone())
}

impl TableFile {
    /// The table at `path`, or `in_memory` under that name.
    pub fn open(path: &Path, in_memory: Option<Arc<[RecordBatch]>>) -> Result<Self> {
        let mut file = Self {
            path: path.into(),
            rows: 0,
            first_event: None,
            events: 0,
            is_sorted: true,
            in_memory,
        };
        let batches = file.columns(|name| name == EVENT)?;
        event_numbers(&RecordBatch::new_empty(batches.schema()), path)?;
        for rows in batches {
            let numbers = event_numbers(&rows.reading(path)?, path)?;
            let numbers = numbers.values();
            let Some(&first) = numbers.first() else { continue };
            // Without a branch, these take a few numbers at a time.
            let (lowest, highest) =
                numbers.iter().fold((first, first), |(low, high), &n| (low.min(n), high.max(n)));
            let is_sorted = numbers.array_windows().fold(true, |so_far, [a, b]| so_far & (a <= b));
            file.is_sorted &= u64::from(first) + 1 >= file.events && is_sorted;
            file.first_event = Some(file.first_event.map_or(lowest, |first| first.min(lowest)));
            file.events = file.events.max(u64::from(highest) + 1);
            file.rows += numbers.len() as u64;
        }
        Ok(file)
    }

    fn columns(&self, wanted: impl Fn(&str) -> bool) -> Result<Box<dyn RecordBatchReader + Send>> {
        let Some(batches) = &self.in_memory else { return read_columns(&self.path, wanted) };
        let schema = batches.first().map_or_else(|| Schema::empty().into(), RecordBatch::schema);
        let places = places(&schema, wanted);
        let batches = Vec::from_iter(batches.iter().map(|rows| rows.project(&places)));
        Ok(Box::new(RecordBatchIterator::new(
            batches,
            schema.project(&places).reading(&self.path)?.into(),
        )))
    }

    /// Starts reading `event` and the columns that are `wanted`. A file that is not in the order of
    /// its events is loaded whole.
    pub fn read(&self, wanted: impl Fn(&str) -> bool) -> Result<EventCursor> {
        let path = &self.path;
        let mut batches = self.columns(|name| name == EVENT || wanted(name))?;
        let mut rest = RecordBatch::new_empty(batches.schema());
        if !self.is_sorted {
            let all = batches.by_ref().collect::<Result<Vec<_>, _>>().reading(path)?;
            rest = concat_batches(&rest.schema(), &all).reading(path)?;
            drop(all);
            let order = arrow_ord::sort::sort_to_indices(&event_numbers(&rest, path)?, None, None);
            rest = arrow_select::take::take_record_batch(&rest, &order.reading(path)?)
                .reading(path)?;
        }
        Ok(EventCursor { path: path.clone(), batches, numbers: event_numbers(&rest, path)?, rest })
    }
}

/// A place in a [`TableFile`].
pub(crate) struct EventCursor {
    pub path: Arc<Path>,
    batches: Box<dyn RecordBatchReader + Send>,
    /// What is left of the last batch, and its event numbers.
    rest: RecordBatch,
    numbers: UInt32Array,
}

impl EventCursor {
    /// No rows, with the file's columns.
    pub fn empty(&self) -> RecordBatch {
        self.rest.slice(0, 0)
    }

    /// The rows of `event`, if it has any. Ask for every event in turn.
    pub fn take(&mut self, event: u64) -> Result<Option<RecordBatch>> {
        let mut parts = Vec::new();
        loop {
            let len = self.numbers.values().partition_point(|&other| u64::from(other) <= event);
            let left = self.numbers.len() - len;
            if len > 0 {
                parts.push(self.rest.slice(0, len));
                (self.rest, self.numbers) =
                    (self.rest.slice(len, left), self.numbers.slice(len, left));
            }
            if left > 0 {
                break;
            }
            let Some(rows) = self.batches.next() else { break };
            self.rest = rows.reading(&self.path)?;
            self.numbers = event_numbers(&self.rest, &self.path)?;
        }
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        concat_batches(&parts[0].schema(), &parts).map(Some).reading(&self.path)
    }
}
