//! Storage for the rows that `columns!` declares.

use super::{Array, Buffer, Host, Memory, Pool};
use crate::Result;
use cessy_lane::{ColumnSource, Element, In, Out, Reading, Row, Writing, starts};
use std::marker::PhantomData;
use std::ops::Range;
use std::slice::{Iter, IterMut};
use std::sync::Arc;

/// Rows of `R`, stored column by column.
#[derive(Clone)]
pub struct Columns<R, M = Host> {
    pub(crate) buffers: Vec<Buffer>,
    marker: PhantomData<fn() -> (R, M)>,
}

impl<R: Row, M: Memory> Columns<R, M> {
    pub(crate) fn new(pool: &Arc<Pool>, rows: usize) -> Result<Self> {
        let buffers =
            R::COLUMNS.iter().map(|column| Buffer::new(pool, rows * column.element.size()));
        buffers.collect::<Result<_>>().map(Self::from_buffers)
    }

    pub(crate) fn from_buffers(buffers: Vec<Buffer>) -> Self {
        Self { buffers, marker: PhantomData }
    }

    /// The number of rows. On a device this is often only a bound.
    pub fn len(&self) -> usize {
        self.buffers[0].len() / R::COLUMNS[0].element.size()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        for (buffer, column) in self.buffers.iter_mut().zip(R::COLUMNS) {
            buffer.truncate(rows * column.element.size());
        }
    }

    /// The column `name`, shared.
    ///
    /// # Panics
    /// If there is no such column of type `T`.
    pub fn column<T: Element>(&self, name: &str) -> Array<T, M> {
        Array::from_buffer(self.buffers[Self::position::<T>(name)].clone())
    }

    /// Makes `values` the column `name`, without a copy. If they are shared, the columns can no
    /// longer be written.
    ///
    /// # Panics
    /// If there is no such column of type `T`, or the lengths differ.
    pub fn replace<T: Element>(&mut self, name: &str, values: Array<T, M>) {
        assert_eq!(values.len(), self.len());
        self.buffers[Self::position::<T>(name)] = values.buffer;
    }

    fn position<T: Element>(name: &str) -> usize {
        let position = R::COLUMNS.iter().position(|c| c.name == name && c.element == T::TYPE);
        position.unwrap_or_else(|| panic!("there is no {} column {name}", T::TYPE.name()))
    }

    /// The columns, to read.
    ///
    /// In a hot loop, call this inside the dispatched function. The compiler then sees that all
    /// columns have one length, and checks an index once for all of them.
    #[inline(always)]
    pub fn read(&self) -> R::Columns<Reading<'_>> {
        R::columns(Buffers {
            rows: self.len(),
            each: self.buffers.iter(),
            memory: PhantomData::<M>,
        })
    }

    /// The columns, to fill.
    #[inline(always)]
    pub fn write(&mut self) -> R::Columns<Writing<'_>> {
        R::columns(Buffers {
            rows: self.len(),
            each: self.buffers.iter_mut(),
            memory: PhantomData::<M>,
        })
    }
}

impl<R: Row> Columns<R> {
    pub(crate) fn from_rows(pool: &Arc<Pool>, rows: &[R]) -> Result<Self> {
        let mut columns = Self::new(pool, rows.len())?;
        let view = columns.write();
        rows.iter().enumerate().for_each(|(index, row)| row.write(&view, index));
        Ok(columns)
    }
}

struct Buffers<I, M> {
    rows: usize,
    each: I,
    memory: PhantomData<M>,
}

impl<'a, M: Memory> ColumnSource<Reading<'a>> for Buffers<Iter<'a, Buffer>, M> {
    #[inline(always)]
    fn next<T: Element>(&mut self) -> In<'a, T> {
        let buffer = self.each.next().expect("a buffer for each column");
        if M::IS_HOST { buffer.values()[..self.rows].into() } else { buffer.read() }
    }
}

impl<'a, M: Memory> ColumnSource<Writing<'a>> for Buffers<IterMut<'a, Buffer>, M> {
    #[inline(always)]
    fn next<T: Element>(&mut self) -> Out<'a, T> {
        let buffer = self.each.next().expect("a buffer for each column");
        if M::IS_HOST { (&mut buffer.values_mut()[..self.rows]).into() } else { buffer.write() }
    }
}

/// Rows of `R` for each event of a batch.
#[derive(Clone)]
pub struct Table<R, M = Host> {
    /// Where each event's rows start, then where the last one's end.
    pub event_starts: Array<u32, M>,
    /// The rows of all events.
    pub columns: Columns<R, M>,
}

impl<R: Row, M: Memory> Table<R, M> {
    /// The number of events.
    pub fn events(&self) -> usize {
        self.event_starts.len() - 1
    }

    /// The table with one row of `columns` for each of this table's. It shares the events and the
    /// column `det_id`, which both must have.
    pub fn beside<S: Row>(&self, mut columns: Columns<S, M>) -> Table<S, M> {
        columns.replace::<u32>("det_id", self.columns.column("det_id"));
        Table { event_starts: self.event_starts.clone(), columns }
    }
}

impl<R: Row> Table<R> {
    /// The row numbers of the batch's event number `event`.
    pub fn event_range(&self, event: usize) -> Range<usize> {
        starts::range(&self.event_starts, event)
    }

    /// The rows of the batch's event number `event`.
    pub fn rows(&self, event: usize) -> impl ExactSizeIterator<Item = R> {
        let columns = self.columns.read();
        self.event_range(event).map(move |row| R::read(&columns, row))
    }
}
