//! A conditions file, and errors that name it.

use crate::Error;
use std::path::PathBuf;

/// A conditions file in memory.
pub struct ConditionsFile {
    /// Where it was found.
    pub path: PathBuf,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl ConditionsFile {
    /// An error that names this file.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::BadConditions { path: self.path.clone(), cause: cause.into() }
    }
}

/// `ensure!(file, condition, "cause")` returns an error that names a [`ConditionsFile`] unless the
/// condition holds.
#[macro_export]
macro_rules! ensure {
    ($file:expr, $condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($file.error(format!($($cause)+)));
        }
    };
}
