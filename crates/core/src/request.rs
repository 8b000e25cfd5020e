//! What the caller wants from a pipeline.

use crate::graph::TableDefinition;
use crate::store::Key;
use crate::{Error, Graph, Product, Result};

/// The tables and products to make. Stages that none of them needs do not run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    tables: Vec<String>,
    columns: Vec<String>,
    pub(crate) products: Vec<Key>,
    pub(crate) keep_on_device: bool,
    pub(crate) timing: bool,
}

impl Request {
    /// Adds tables, by name.
    pub fn tables(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tables.extend(names.into_iter().map(Into::into));
        self
    }

    /// Narrows tables to some columns. `table.column` narrows one table, and a bare `column` every
    /// requested table that has it. `event` is always kept.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds a whole product, for [`Output::product`](crate::Output::product).
    pub fn product<P: Product>(mut self) -> Self {
        self.products.push(Key::of::<P>());
        self
    }

    /// For timing: tables made on a GPU stay there, and only their row counts come back.
    pub fn keep_on_device(mut self, keep: bool) -> Self {
        self.keep_on_device = keep;
        self
    }

    /// Times each stage and the copies, for [`Pipeline::take_timing`](crate::Pipeline::take_timing).
    /// A GPU then waits after each, which slows it.
    pub fn timing(mut self, timing: bool) -> Self {
        self.timing = timing;
        self
    }

    /// Whether it names no table and no product.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.products.is_empty()
    }

    /// The products that it needs.
    pub(crate) fn goals(&self, graph: &Graph) -> Result<Vec<Key>> {
        let mut goals = self.products.clone();
        for (table, _) in self.resolve(graph)? {
            goals.extend([table.product].iter().chain(&table.lookup_conditions));
        }
        Ok(goals)
    }

    /// The requested tables, once each, with the columns that were named for them.
    pub(crate) fn resolve<'a>(
        &'a self,
        graph: &'a Graph,
    ) -> Result<Vec<(&'a TableDefinition, Vec<&'a str>)>> {
        let mut tables: Vec<(&TableDefinition, Vec<&str>)> = Vec::new();
        for name in &self.tables {
            let table =
                graph.tables().iter().find(|table| table.name == name).ok_or_else(|| {
                    Error::unknown("table", name, graph.tables().iter().map(|table| table.name))
                })?;
            if !tables.iter().any(|(other, _)| other.name == name) {
                tables.push((table, Vec::new()));
            }
        }
        // Every table has `event`, so beside other names it must not narrow them all.
        for name in self.columns.iter().filter(|&name| name != "event" || self.columns.len() == 1) {
            let (only_table, column) = name.split_once('.').unzip();
            let column = column.unwrap_or(name);
            let mut found = false;
            for (table, named) in &mut tables {
                if only_table.is_none_or(|only| only == table.name)
                    && table.columns().any(|info| info.name == column)
                {
                    named.push(column);
                    found = true;
                }
            }
            if !found {
                let known = tables.iter().flat_map(|(table, _)| {
                    table.columns().skip(1).map(|column| format!("{}.{}", table.name, column.name))
                });
                return Err(Error::unknown("column", name, known));
            }
        }
        Ok(tables)
    }
}
