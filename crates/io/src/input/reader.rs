//! Joining an input's raw data and tables into events.

use super::table_file::{EventCursor, TableFile};
use super::{Input, identity};
use crate::error::Context;
use crate::raw::Payload;
use crate::{RawFile, RawReader, Result};
use cessy_core::{InputTable, Origin, RawEvent};
use std::path::Path;
use std::sync::Arc;

impl Input {
    /// Starts reading its events.
    pub fn read(&self) -> Result<InputReader> {
        let mut tables = Vec::new();
        for (table, file) in &self.tables {
            let cursor = file.read(|name| table.has_column(name))?;
            // A missing column is an error even where there are no rows.
            let origin = Origin { path: file.path.clone(), event: 0 };
            table.event_rows(&cursor.empty(), origin).reading(&file.path)?;
            tables.push((*table, cursor));
        }
        let stamps = self.stamps.as_ref().map(|file| file.read(identity::has_column));
        let (stamps, files) = (stamps.transpose()?, self.raw.clone().into_iter());
        Ok(InputReader {
            input: self.clone(),
            raw: None,
            files,
            tables,
            stamps,
            event: self.first_event().into(),
        })
    }
}

/// A place in an [`Input`]. It can go on after an error that [ends only a
/// file](crate::Error::ends_only_its_file).
pub struct InputReader {
    input: Input,
    raw: Option<RawReader>,
    /// The raw files after that one.
    files: std::vec::IntoIter<RawFile>,
    tables: Vec<(InputTable, EventCursor)>,
    stamps: Option<EventCursor>,
    event: u64,
}

impl InputReader {
    /// The next event, if there is one.
    pub fn next_event(&mut self) -> Result<Option<RawEvent>> {
        let number = self.event;
        let origin = |path: &Arc<Path>| Origin { path: path.clone(), event: number };
        let Some(mut event) = self.advance(Payload::Read)? else { return Ok(None) };
        if self.input.raw.is_empty() {
            event.set_origin(origin(&self.input.path));
        }
        for (table, cursor) in &mut self.tables {
            // A damaged event is left out whole.
            if let Some(rows) = cursor.take(number)?.filter(|_| event.fault().is_none()) {
                let rows = table.event_rows(&rows, origin(&cursor.path));
                event.insert_rows(rows.map_err(|cause| origin(&cursor.path).error(cause))?)?;
            }
        }
        if let Some(cursor) = &mut self.stamps
            && let Some(row) = cursor.take(number)?
        {
            identity::apply(&row, &mut event).map_err(|cause| origin(&cursor.path).error(cause))?;
        }
        Ok(Some(event))
    }

    /// Passes over an event. Returns `false` if there was none.
    pub fn skip_event(&mut self) -> Result<bool> {
        let number = self.event;
        let skipped = self.advance(Payload::Skip)?;
        for cursor in self.tables.iter_mut().map(|(_, cursor)| cursor).chain(&mut self.stamps) {
            cursor.take(number)?;
        }
        Ok(skipped.is_some())
    }

    /// Raw data decides how many events there are. Without it, the longest table does.
    fn advance(&mut self, payload: Payload) -> Result<Option<RawEvent>> {
        let number = self.event;
        let has_more = |file: &&TableFile| file.events > number;
        let event = match self.input.raw.is_empty() {
            true => self.input.table_files().find(has_more).map(|_| RawEvent::default()),
            false => self.next_raw(payload)?,
        };
        self.event += u64::from(event.is_some());
        match self.input.tables.iter().map(|(_, file)| file).find(has_more) {
            Some(file) if event.is_none() => {
                let origin = Origin { path: file.path.clone(), event: file.events - 1 };
                Err(origin.error(format!("the raw data has only {number} events")).into())
            }
            _ => Ok(event),
        }
    }

    fn next_raw(&mut self, payload: Payload) -> Result<Option<RawEvent>> {
        loop {
            match self.raw.as_mut().map_or(Ok(None), |raw| raw.step(payload)) {
                Ok(None) => match self.files.next() {
                    Some(file) => self.raw = Some(file.open()?),
                    None => return Ok(None),
                },
                // After lost events, the tables' later rows would go to the wrong ones.
                Err(error) if !self.tables.is_empty() => {
                    (self.input.tables, self.files) = Default::default();
                    return Err(error);
                }
                other => return other,
            }
        }
    }
}
