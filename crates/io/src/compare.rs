//! Comparing two folders of tables, column by column.

use crate::error::Context;
use crate::{Error, Result, list_tables, read_table};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader};
use arrow_cast::display::array_value_to_string;
use arrow_ord::ord::make_comparator;
use arrow_ord::sort::{SortColumn, lexsort_to_indices};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use arrow_select::{concat::concat_batches, take::take_record_batch};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// How far a column may be from the reference: `column=2e-5`, or relative as in `column=0.01%`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tolerance {
    /// `column` or `table.column`.
    column: String,
    absolute: f64,
    relative: f64,
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected column=2e-5 or column=0.01%";
        let (column, limit) = text.split_once('=').ok_or(FORM)?;
        let percent = limit.strip_suffix('%');
        let value =
            percent.unwrap_or(limit).parse().ok().filter(|&v: &f64| v >= 0.0).ok_or(FORM)?;
        let (absolute, relative) =
            if percent.is_some() { (0.0, value / 100.0) } else { (value, 0.0) };
        Ok(Self { column: column.into(), absolute, relative })
    }
}

/// What counts as the same. The default wants the same tables and columns, with the same bits in
/// the same rows. Formats, column order and integer widths never matter.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// Only these tables, unless empty.
    pub tables: Vec<String>,
    /// Ignore tables and columns that the reference lacks.
    pub subset: bool,
    /// Sort both sides first, by the reference's columns in order. This holds them in memory.
    pub any_order: bool,
    /// Several for one column add up.
    pub tolerances: Vec<Tolerance>,
}

/// The outcome for one table.
#[derive(Clone, Debug)]
pub struct TableReport {
    /// The table's name.
    pub table: String,
    /// What differs; nothing if the table matches.
    pub differences: Vec<String>,
}

impl fmt::Display for TableReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.differences.as_slice() {
            [] => write!(f, "{}: matches", self.table),
            differences => write!(f, "{}: {}", self.table, differences.join("; ")),
        }
    }
}

impl Comparison {
    /// Compares the tables in `folder` with those in `reference`.
    pub fn folders(&self, folder: &Path, reference: &Path) -> Result<Vec<TableReport>> {
        let (ours, theirs) = (some_tables(folder)?, some_tables(reference)?);
        let names: BTreeSet<_> = match self.tables.as_slice() {
            [] => theirs.keys().chain(ours.keys().filter(|_| !self.subset)).collect(),
            named => named.iter().collect(),
        };
        let report = |table: &String| {
            let differences = match (ours.get(table), theirs.get(table)) {
                (Some(ours), Some(theirs)) => {
                    self.table(table, Rows::open(ours)?, Rows::open(theirs)?)?
                }
                (None, None) => {
                    return Err(cessy_core::Error::unknown("table", table, theirs.keys()).into());
                }
                (None, _) => vec![format!("missing from {}", folder.display())],
                (_, None) => vec![format!("missing from {}", reference.display())],
            };
            Ok(TableReport { table: table.clone(), differences })
        };
        names.into_iter().map(report).collect()
    }

    fn table(&self, table: &str, mut ours: Rows, mut theirs: Rows) -> Result<Vec<String>> {
        let (common, missing): (Vec<_>, Vec<_>) = theirs.names().partition(|name| ours.has(name));
        let extra = ours.names().filter(|name| !self.subset && !theirs.has(name));
        let lacks = |rows: &Rows, name| format!("{name} is missing from {}", rows.path.display());
        let mut differences: Vec<_> = missing.into_iter().map(|name| lacks(&ours, name)).collect();
        differences.extend(extra.map(|name| lacks(&theirs, name)));
        if self.any_order {
            ours.sort(&common)?;
            theirs.sort(&common)?;
        }

        let mut columns = Vec::from_iter(common.into_iter().map(|name| self.column(table, name)));
        let mut row = 0;
        while let len @ 1.. = ours.available()?.min(theirs.available()?) {
            let (a, b) = (ours.take(len), theirs.take(len));
            for column in &mut columns {
                let (a, b) = (&a[column.name.as_str()], &b[column.name.as_str()]);
                column.compare(a, b, row).reading(&ours.path)?;
            }
            row += len;
        }
        let (our_rows, their_rows) = (row + ours.count_rest()?, row + theirs.count_rest()?);
        if our_rows != their_rows {
            differences.push(format!("{our_rows} rows for {their_rows}"));
        } else {
            differences.extend(columns.into_iter().filter_map(Column::difference));
        }
        Ok(differences)
    }

    fn column(&self, table: &str, name: String) -> Column {
        let names = [name.clone(), format!("{table}.{name}")];
        let limits = self.tolerances.iter().filter(|tolerance| names.contains(&tolerance.column));
        let limits = limits.map(|t| (t.absolute, t.relative)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        Column { name, limits, differing: 0, first: None }
    }
}

/// One column's comparison so far.
struct Column {
    name: String,
    /// Absolute and relative.
    limits: Option<(f64, f64)>,
    differing: usize,
    first: Option<String>,
}

impl Column {
    fn compare(
        &mut self,
        ours: &ArrayRef,
        theirs: &ArrayRef,
        first_row: usize,
    ) -> Result<(), ArrowError> {
        if ours == theirs {
            return Ok(());
        }
        let types = [ours, theirs].map(|array| array.data_type());
        let (integers, numbers) =
            (types.iter().all(|t| t.is_integer()), types.iter().all(|t| t.is_numeric()));
        // Unlike `f64`, this type holds every integer.
        let exact = |array: &ArrayRef| match integers {
            true => arrow_cast::cast(array, &DataType::Decimal128(38, 0)),
            false => Ok(array.clone()),
        };
        let differs: Box<dyn Fn(usize) -> bool> = if numbers
            && (self.limits.is_some() || !integers && types[0] != types[1])
        {
            let (absolute, relative) = self.limits.unwrap_or_default();
            let [a, b] = [ours, theirs].map(|array| arrow_cast::cast(array, &DataType::Float64));
            let [a, b] = [a?, b?].map(|array| array.as_primitive::<Float64Type>().clone());
            Box::new(move |i| {
                let (x, y) = (a.value(i), b.value(i));
                let close = x.total_cmp(&y).is_eq()
                    || y.is_finite() && (x - y).abs() <= absolute + relative * y.abs();
                a.is_null(i) != b.is_null(i) || a.is_valid(i) && !close
            })
        } else if let Ok(order) =
            make_comparator(&exact(ours)?, &exact(theirs)?, Default::default())
        {
            Box::new(move |i| order(i, i).is_ne())
        } else {
            Box::new(|_| true)
        };
        for i in (0..ours.len()).filter(|&i| differs(i)) {
            self.differing += 1;
            if self.first.is_none() {
                let (a, b) = (array_value_to_string(ours, i)?, array_value_to_string(theirs, i)?);
                self.first = Some(format!("row {} has {a} for {b}", first_row + i));
            }
        }
        Ok(())
    }

    fn difference(self) -> Option<String> {
        self.first
            .map(|first| format!("{} differs in {} rows ({first})", self.name, self.differing))
    }
}

/// A table being read, in steps that need not match its batches.
struct Rows {
    path: PathBuf,
    schema: SchemaRef,
    reader: Box<dyn RecordBatchReader>,
    current: RecordBatch,
}

impl Rows {
    fn open(path: &Path) -> Result<Self> {
        let reader = read_table(path)?;
        let schema = reader.schema();
        Ok(Self {
            path: path.into(),
            current: RecordBatch::new_empty(schema.clone()),
            schema,
            reader,
        })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.schema.fields().iter().map(|field| field.name().clone())
    }

    fn has(&self, name: &str) -> bool {
        self.schema.column_with_name(name).is_some()
    }

    /// How many rows can be taken now; 0 only at the end.
    fn available(&mut self) -> Result<usize> {
        while self.current.num_rows() == 0
            && let Some(batch) = self.reader.next()
        {
            self.current = batch.reading(&self.path)?;
        }
        Ok(self.current.num_rows())
    }

    fn take(&mut self, len: usize) -> RecordBatch {
        let rest = self.current.slice(len, self.current.num_rows() - len);
        std::mem::replace(&mut self.current, rest).slice(0, len)
    }

    fn count_rest(&mut self) -> Result<usize> {
        let mut rows = 0;
        while let len @ 1.. = self.available()? {
            rows += self.take(len).num_rows();
        }
        Ok(rows)
    }

    fn sort(&mut self, keys: &[String]) -> Result<()> {
        let sorted = self.reader.by_ref().collect::<Result<Vec<_>, _>>().and_then(|batches| {
            let all = concat_batches(&self.schema, &batches)?;
            let key =
                |name: &String| SortColumn { values: all[name.as_str()].clone(), options: None };
            take_record_batch(
                &all,
                &lexsort_to_indices(&Vec::from_iter(keys.iter().map(key)), None)?,
            )
        });
        self.current = sorted.reading(&self.path)?;
        Ok(())
    }
}

/// The table files of a folder, by table name.
fn some_tables(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let tables = list_tables(folder)?;
    if tables.is_empty() { Err(Error::NoTables { path: folder.into() }) } else { Ok(tables) }
}
