//! Settings, by system.

use crate::{Error, Result};
use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;
use toml::{Table, Value};

/// Values that replace the defaults: a TOML section for each system.
#[derive(Clone, Debug, Default)]
pub struct Parameters(Table);

impl Parameters {
    /// Reads a TOML file.
    pub fn from_file(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .map_err(|source| Error::Read { path: path.into(), source })?;
        text.parse().map(Self).map_err(|error| bad(path.display(), error))
    }

    /// Applies `system.key=value`. The value is TOML, and a string needs no quotes.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let malformed = || bad(format_args!("`{assignment}`"), "expected system.key=value");
        let (name, value) = assignment.split_once('=').ok_or_else(malformed)?;
        let (system, key) = name.trim().split_once('.').ok_or_else(malformed)?;
        let value = value.trim().parse().unwrap_or_else(|_| Value::from(value.trim()));
        let section = self.0.entry(system).or_insert_with(|| Table::new().into());
        section.as_table_mut().ok_or_else(malformed)?.insert(key.into(), value);
        Ok(())
    }

    /// The section of `system`. `T` supplies the defaults and should deny unknown fields.
    pub fn section<T: DeserializeOwned>(&self, system: &str) -> Result<T> {
        let section = self.0.get(system).cloned().unwrap_or_else(|| Table::new().into());
        section.try_into().map_err(|error| bad(format_args!("{system} parameters"), error))
    }

    /// Fails on any key in the section of `system`, which has no parameters.
    pub fn check_none(&self, system: &str) -> Result<()> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct NoParameters {}
        self.section::<NoParameters>(system).map(drop)
    }

    pub(crate) fn sections(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

fn bad(origin: impl ToString, cause: impl ToString) -> Error {
    Error::BadParameter { origin: origin.to_string(), cause: cause.to_string().trim_end().into() }
}

/// Fails unless the parameter `name` is within `range`. NaN is in no range.
pub fn check_range<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(bad(
            name,
            format_args!("{value} is not between {} and {}", range.start(), range.end()),
        )),
    }
}
