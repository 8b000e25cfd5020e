//! Tables that other tools wrote.
//!
//! They come with their own column order and number widths. All are accepted, as long as every value
//! fits the type that is wanted. Errors are causes, to which the caller adds the file.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float32Array, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Runs one step of a file reader. On some damaged files those panic instead of failing.
pub fn decode<T, E: ToString>(step: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("the file is damaged".into()),
    }
}

/// The column `name` of `rows`.
pub fn column<'a>(rows: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef, String> {
    // pandas keeps an index of consecutive numbers only in its own metadata.
    let is_from_pandas = || rows.schema_ref().metadata().contains_key("pandas");
    let hint =
        || if is_from_pandas() { "; if it is the index, save after reset_index()" } else { "" };
    rows.column_by_name(name).ok_or_else(|| format!("column `{name}` is missing{}", hint()))
}

/// The `values` of the column `name` as the type `to`, none of them missing.
pub fn complete(name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    match values.logical_null_count() {
        0 => exactly(name, values, to),
        _ => Err(format!("column `{name}` has a missing value")),
    }
}

/// Like [`complete`], but a missing `f32` is NaN, since pandas saves NaN that way.
pub fn complete_or_nan(name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    if *to != DataType::Float32 || values.logical_null_count() == 0 {
        return complete(name, values, to);
    }
    let floats = exactly(name, values, to)?;
    let floats = floats.as_primitive::<Float32Type>().iter().map(|v| v.unwrap_or(f32::NAN));
    Ok(Arc::new(Float32Array::from_iter_values(floats)))
}

/// The `values` of the column `name` as the type `to`. Missing ones stay missing.
pub fn exactly(name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    let from = values.data_type();
    if from == to {
        return Ok(values.clone());
    }
    if let DataType::Dictionary(_, plain) = from {
        return exactly(name, &cast(name, values, plain)?, to);
    }
    if from.is_temporal() {
        return Err(format!("column `{name}` holds {from}, not plain numbers"));
    }
    if to.is_integer() && !from.is_integer() {
        // The cast would drop a fraction without a word, and an identifier in an `f32` has lost bits.
        let floats = cast(name, values, &DataType::Float64)?;
        for value in floats.as_primitive::<Float64Type>().iter().flatten() {
            if value.fract() != 0.0 {
                return Err(format!("column `{name}` holds {value}, which is not a whole number"));
            }
            if *from == DataType::Float32 && value.abs() > f64::from(1 << f32::MANTISSA_DIGITS) {
                return Err(format!("column `{name}` is float32, which has rounded {value}"));
            }
        }
    }
    cast(name, values, to)
}

pub(crate) fn cast(name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, to, &strict).map_err(|error| format!("column `{name}`: {error}"))
}
