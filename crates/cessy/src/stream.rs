//! The events of all inputs, one after another.

use crate::{Error, RawEvent, Result};
use cessy_io::{Input, InputReader};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Goes on after a file that breaks off, and ends with one error for all of those.
pub(crate) struct EventStream<'a> {
    inputs: std::slice::Iter<'a, Input>,
    reader: Option<InputReader>,
    position: u64,
    wanted: Range<u64>,
    interrupt: &'a AtomicBool,
    faults: Vec<Error>,
    /// Among the events before those wanted, so another shard reports them.
    passed_faults: Vec<Error>,
}

impl<'a> EventStream<'a> {
    pub fn new(inputs: &'a [Input], wanted: Range<u64>, interrupt: &'a AtomicBool) -> Self {
        let (inputs, (faults, passed_faults)) = (inputs.iter(), Default::default());
        Self { inputs, reader: None, position: 0, wanted, interrupt, faults, passed_faults }
    }

    /// The number of whole events, or `most` if that is less, and the faults that end files before that.
    pub fn count(
        inputs: &'a [Input],
        most: u64,
        interrupt: &'a AtomicBool,
    ) -> Result<(u64, Vec<Error>)> {
        let mut files = inputs.iter().flat_map(Input::raw_files);
        if let Some(pipe) = files.find(|file| file.is_pipe()) {
            return Err(Error::NotCountable { path: pipe.path.clone() });
        }
        let mut stream = Self::new(inputs, most..most, interrupt);
        stream.read()?;
        Ok((stream.position, stream.passed_faults))
    }

    fn read(&mut self) -> Result<Option<RawEvent>> {
        while self.position < self.wanted.end {
            if self.interrupt.load(Relaxed) {
                return Err(Error::Interrupted { kept_in: None });
            }
            let Some(reader) = &mut self.reader else {
                let Some(input) = self.inputs.next() else { break };
                self.reader = Some(input.read()?);
                continue;
            };
            let is_wanted = self.position >= self.wanted.start;
            let step = match is_wanted {
                true => reader.next_event(),
                false => reader.skip_event().map(|skipped| skipped.then(RawEvent::default)),
            };
            match step {
                Ok(None) => self.reader = None,
                Ok(Some(event)) => {
                    self.position += 1;
                    if is_wanted {
                        return Ok(Some(event));
                    }
                }
                Err(fault) if fault.ends_only_its_file() => {
                    if is_wanted { &mut self.faults } else { &mut self.passed_faults }.push(fault)
                }
                Err(error) => return Err(error),
            }
        }
        match std::mem::take(&mut self.faults) {
            faults if faults.is_empty() => Ok(None),
            faults => Err(Error::Incomplete { faults }),
        }
    }
}

impl Iterator for EventStream<'_> {
    type Item = Result<Arc<RawEvent>>;

    fn next(&mut self) -> Option<Self::Item> {
        let event = self.read();
        if event.is_err() {
            (self.wanted, self.faults) = Default::default();
        }
        event.map(|event| event.map(Arc::new)).transpose()
    }
}
