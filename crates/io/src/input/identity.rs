//! What an input's `events` table says of an event.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use cessy_core::{EventFault, RawEvent, Stamp, foreign};

const COLUMNS: [&str; 6] = ["run", "lumi", "event_number", "time", "has_time", "fault"];

/// All are optional, so one in another letter case would otherwise be lost without a word.
pub(super) fn has_column(name: &str) -> bool {
    COLUMNS.iter().any(|column| column.eq_ignore_ascii_case(name))
}

/// The error is a cause.
pub(super) fn apply(row: &RecordBatch, event: &mut RawEvent) -> Result<(), String> {
    if row.num_rows() > 1 {
        return Err(format!("it has {} rows", row.num_rows()));
    }
    let value = |name: &str| -> Result<Option<u64>, String> {
        let other_case =
            row.schema_ref().fields().iter().position(|f| f.name().eq_ignore_ascii_case(name));
        let values = row.column_by_name(name).or(other_case.map(|place| row.column(place)));
        let Some(values) = values else { return Ok(None) };
        let values = foreign::exactly(name, values, &DataType::UInt64)?;
        Ok(values.is_valid(0).then(|| values.as_primitive::<UInt64Type>().value(0)))
    };
    let narrow = |name| {
        let narrowed = value(name)?.map(u32::try_from).transpose();
        narrowed.map_err(|_| format!("column `{name}` does not fit 32 bits"))
    };
    let [run, lumi, number, time, has_time, fault] = COLUMNS;
    // Our own tables hold 0 where there was no time, and say so.
    let placeholder = value(has_time)? == Some(0);
    let time = value(time).map_err(|cause| cause + "; a time is `seconds << 32 | microseconds`")?;
    let time = time.filter(|&time| time != 0 || !placeholder);
    let stamp = Stamp { run: narrow(run)?, lumi: narrow(lumi)?, number: value(number)?, time };
    // An event that an earlier step lost must not pass as an empty one.
    let code = value(fault)?;
    if let Some(&fault) = EventFault::ALL.iter().find(|&&fault| code == Some(fault as u64))
        && event.fragments().len() == 0
    {
        *event = RawEvent::damaged(fault);
    }
    event.set_stamp(stamp.or(event.stamp()));
    Ok(())
}
