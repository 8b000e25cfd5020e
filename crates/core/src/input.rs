//! Tables as input, in place of raw data.

use crate::memory::Buffer;
use crate::schema::data_type;
use crate::store::Key;
use crate::{
    Columns, Cpu, HostInputs, Product, RawEvents, Result, SimdLevel, Stage, Table, foreign,
};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use cessy_lane::{ColumnInfo, ElementType, Row, dispatch};
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

/// The row of a table that a job can start from. Its first column is `det_id`, a `u32`.
pub trait InputRow: Row {
    /// The name of the table and of its file.
    const TABLE: &'static str;
    /// Columns that a file may lack. They are then 0.
    const OPTIONAL: &'static [&'static str] = &[];
    /// A column that shows a file to be another table, and that table.
    const MISTAKEN_FOR: Option<(&'static str, &'static str)> = None;
    /// What [`check`](Self::check) needs.
    type Conditions: Product;

    /// The first row that cannot be used, and why. Later stages rely on this check.
    fn check(rows: &Columns<Self>, conditions: &Self::Conditions, simd: SimdLevel) -> Option<Flaw>;
}

/// A row that cannot be used.
#[derive(Debug)]
pub struct Flaw {
    row: usize,
    cause: String,
}

/// The first of a column's `values` that `is_bad`. It looks at all of them without a branch first,
/// which is quickest when they are good.
#[inline(always)]
pub fn first_flaw<T: Copy>(
    values: &[T],
    simd: SimdLevel,
    is_bad: impl Fn(T) -> bool,
    cause: impl FnOnce(T) -> String,
) -> Option<Flaw> {
    let any = dispatch!(simd, _ => {
        let mut any = false;
        for &value in values {
            any |= is_bad(value);
        }
        any
    });
    let row = any.then(|| values.iter().position(|&value| is_bad(value)))??;
    Some(Flaw { row, cause: cause(values[row]) })
}

/// An [`InputRow`], as a value.
#[derive(Clone, Copy, Debug)]
pub struct InputTable {
    /// The name of the table and of its file.
    pub name: &'static str,
    columns: &'static [ColumnInfo],
    optional: &'static [&'static str],
    mistaken_for: Option<(&'static str, &'static str)>,
    pub(crate) product: Key,
}

/// Where an event, or a table's rows for it, came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file.
    pub path: Arc<Path>,
    /// The event's number in that file.
    pub event: u64,
}

/// One event's rows of an input table, sorted by `det_id`.
#[derive(Clone)]
pub struct EventRows {
    pub(crate) table: &'static str,
    pub(crate) origin: Origin,
    pub(crate) rows: usize,
    /// `None` where the file lacks an optional column.
    columns: Vec<Option<Buffer>>,
}

impl InputTable {
    /// The table of `R`.
    pub fn of<R: InputRow>() -> Self {
        let first = R::COLUMNS[0];
        assert!(first.name == "det_id" && first.element == ElementType::U32);
        let product = Key::of::<Table<R>>();
        Self {
            name: R::TABLE,
            columns: R::COLUMNS,
            optional: R::OPTIONAL,
            mistaken_for: R::MISTAKEN_FOR,
            product,
        }
    }

    /// The size of a row with all its columns.
    pub fn row_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.element.size()).sum()
    }

    /// Whether it looks at the column `name`.
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
            || self.mistaken_for.is_some_and(|(column, _)| column == name)
    }

    /// One event's `rows`, in any order and with any number types. The error is a cause.
    pub fn event_rows(&self, rows: &RecordBatch, origin: Origin) -> Result<EventRows, String> {
        if let Some((column, table)) = self.mistaken_for
            && rows.column_by_name(column).is_some()
        {
            return Err(format!("it has a column `{column}`, so its name should be {table}"));
        }
        let convert = |info: &ColumnInfo| match foreign::column(rows, info.name) {
            Err(_) if self.optional.contains(&info.name) => Ok(None),
            values => {
                foreign::complete_or_nan(info.name, values?, &data_type(info.element)).map(Some)
            }
        };
        let mut columns = self.columns.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
        sort_by_det_id(&mut columns)?;
        let values = |column: ArrayRef| Buffer::from_arrow(column.to_data().buffers()[0].clone());
        let columns = columns.into_iter().map(|column| column.map(values)).collect();
        Ok(EventRows { table: self.name, origin, rows: rows.num_rows(), columns })
    }
}

fn sort_by_det_id(columns: &mut [Option<ArrayRef>]) -> Result<(), String> {
    let ids = columns[0].as_ref().expect("it is not optional");
    let ids = ids.as_primitive::<UInt32Type>().values().clone();
    if ids.array_windows().fold(true, |rising, [a, b]| rising & (a < b)) {
        return Ok(());
    }
    let mut order = Vec::from_iter(ids.iter().copied().zip(0u32..));
    order.sort_unstable();
    if let Some([(id, _), _]) = order.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(format!("det_id {id} occurs twice"));
    }
    let order = arrow_array::UInt32Array::from_iter_values(order.iter().map(|&(_, row)| row));
    for column in columns.iter_mut().flatten() {
        *column = arrow_select::take::take(column, &order, None).map_err(|e| e.to_string())?;
    }
    Ok(())
}

impl std::fmt::Debug for EventRows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} rows of {}", self.rows, self.table)
    }
}

impl EventRows {
    pub(crate) fn bytes(&self) -> usize {
        self.columns.iter().flatten().map(Buffer::len).sum()
    }
}

/// Joins the events' rows into one checked table.
pub(crate) struct JoinInput<R>(pub PhantomData<R>);

impl<R: InputRow> Stage for JoinInput<R> {
    type Inputs = (RawEvents, R::Conditions);
    type Outputs = Table<R>;

    fn run_cpu(&self, cpu: &Cpu, (raw, conditions): HostInputs<'_, Self>) -> Result<Table<R>> {
        let parts = Vec::from_iter(raw.events().iter().map(|event| event.rows(R::TABLE)));
        let mut event_starts = cpu.zeros::<u32>(parts.len() + 1)?;
        for (event, part) in parts.iter().enumerate() {
            event_starts[event + 1] = event_starts[event] + part.map_or(0, |p| p.rows as u32);
        }
        let columns = join(cpu, &Vec::from_iter(parts.iter().copied().flatten()))?;
        if let Some(Flaw { row, cause }) = R::check(&columns, conditions, cpu.simd()) {
            let event = cessy_lane::starts::owner(&event_starts, row);
            let det_id = columns.buffers[0].values::<u32>()[row];
            let origin = &parts[event].expect("the row is in it").origin;
            return Err(origin.error(format!("det_id {det_id}: {cause}")));
        }
        Ok(Table { event_starts, columns })
    }
}

/// A lone event's columns are not copied, and the columns that no event has share their zeros.
fn join<R: Row>(cpu: &Cpu, parts: &[&EventRows]) -> Result<Columns<R>> {
    let rows: usize = parts.iter().map(|part| part.rows).sum();
    let is_absent = |column: usize| parts.iter().all(|part| part.columns[column].is_none());
    let absent = (0..R::COLUMNS.len()).filter(|&column| is_absent(column));
    let widest = absent.map(|column| R::COLUMNS[column].element.size()).max().unwrap_or(0);
    let zeros = cpu.zeros::<u8>(rows * widest)?.buffer;
    let buffers = R::COLUMNS.iter().enumerate().map(|(column, info)| {
        let size = info.element.size();
        if is_absent(column) {
            let mut zeros = zeros.clone();
            zeros.truncate(rows * size);
            return Ok(zeros);
        }
        if let [part] = parts {
            return Ok(part.columns[column].clone().expect("it is not absent"));
        }
        let mut joined = cpu.array::<u8>(rows * size)?;
        let mut rest = &mut *joined;
        for part in parts {
            let out = rest.split_off_mut(..part.rows * size).expect("the rows were counted");
            match &part.columns[column] {
                Some(values) => out.copy_from_slice(values.values()),
                None => out.fill(0),
            }
        }
        Ok(joined.buffer)
    });
    buffers.collect::<Result<_>>().map(Columns::from_buffers)
}

impl Origin {
    /// An error that names this file and event.
    pub fn error(&self, cause: impl Into<String>) -> crate::Error {
        crate::Error::BadInput {
            path: self.path.to_path_buf(),
            event: self.event,
            cause: cause.into(),
        }
    }
}
