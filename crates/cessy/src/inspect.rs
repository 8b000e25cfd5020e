//! What a file or folder holds, in words.

use crate::io::{
    Format, INCOMPLETE_KEY, RawFormat, RawReader, list_tables, raw_files_in, read_table,
};
use crate::{Error, RawEvent, Result};
use cessy_core::{ConditionsSource, EventFault, Layers, System};
use indicatif::HumanCount;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Describes a raw file or a table, or the raw files, conditions and tables in a folder, and gives
/// each line to `say`. A raw file that breaks off is an error, after everything has been described.
pub fn inspect(path: &Path, systems: &[&dyn System], say: &mut dyn FnMut(String)) -> Result<()> {
    let (mut raw_files, mut tables, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
    if path.is_dir() {
        raw_files = raw_files_in(path)?;
        let layers =
            ConditionsSource::Candidates(vec![path.into(), path.join("conditions")]).layers()?;
        conditions.extend(systems.iter().flat_map(|&system| describe_conditions(system, &layers)));
        let is_conditions = |table: &Path| {
            systems.iter().flat_map(|s| s.conditions_files()).any(|name| table.ends_with(name))
        };
        tables.extend(list_tables(path)?.into_values().filter(|table| !is_conditions(table)));
    } else if Format::of_path(path).is_some() {
        tables.push(path.into());
    } else {
        raw_files.push(path.into());
    }
    if raw_files.is_empty() && tables.is_empty() && conditions.is_empty() {
        let source = "it holds no raw file, conditions or table".into();
        return Err(Error::Read { path: path.into(), source });
    }

    let mut faults = Vec::new();
    for file in raw_files {
        faults.extend(describe_raw(&file, systems, say)?);
    }
    conditions.into_iter().for_each(&mut *say);
    let mut metadata = BTreeSet::new();
    for table in tables {
        metadata.extend(describe_table(&table, say)?);
    }
    for (key, value) in metadata {
        say(format!("{key}: {}", value.trim_end().replace('\n', "\n  ")));
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::Incomplete { faults }) }
}

fn describe_conditions(system: &dyn System, layers: &Layers) -> Vec<String> {
    let files = system.conditions_files();
    if files.is_empty() || !layers.covers(system) {
        return Vec::new();
    }
    let mut lines = vec![format!("{} conditions:", system.name())];
    for name in files {
        let copies = Vec::from_iter(layers.paths(name));
        lines.extend(copies.is_empty().then(|| format!("  {name}: missing")));
        lines.extend(copies.iter().rev().map(|(run, path)| {
            let size = path.metadata().map(|file| format!("{} bytes", HumanCount(file.len())));
            let runs = run.map(|run| format!(", from run {run} on")).unwrap_or_default();
            format!(
                "  {}: {}{runs}",
                path.display(),
                size.unwrap_or_else(|error| error.to_string())
            )
        }));
    }
    lines
}

/// Gives what Cessy recorded in the file.
fn describe_table(path: &Path, say: &mut dyn FnMut(String)) -> Result<Vec<(String, String)>> {
    let (schema, rows) = (read_table(path)?.schema(), crate::io::count_rows(path)?);
    let is_incomplete = schema.metadata().contains_key(INCOMPLETE_KEY);
    let mark = if is_incomplete { ", incomplete" } else { "" };
    say(format!("{}: {} rows{mark}", path.display(), HumanCount(rows)));
    let columns = schema.fields().iter().map(|f| format!("{} {}", f.name(), f.data_type()));
    say(format!("  {}", Vec::from_iter(columns).join(", ")));
    let recorded = schema.metadata().iter().filter(|(key, _)| key.starts_with("cessy."));
    Ok(recorded.map(|(key, value)| (key.clone(), value.clone())).collect())
}

#[derive(Default)]
struct RawSummary {
    events: u64,
    /// By run: its events, and its lowest and highest section.
    runs: BTreeMap<u32, (u64, u32, u32)>,
    bytes_by_fed: BTreeMap<u16, u64>,
    /// By reason: how many events, and the first.
    damaged: BTreeMap<&'static str, (u64, u64)>,
}

impl RawSummary {
    fn add(&mut self, event: &RawEvent) {
        if let Some((run, lumi)) = event.stamp().run.zip(event.stamp().lumi) {
            let (events, first, last) = self.runs.entry(run).or_insert((0, lumi, lumi));
            (*events, *first, *last) = (*events + 1, lumi.min(*first), lumi.max(*last));
        }
        for (fed, bytes) in event.fragments().filter(|(_, bytes)| !bytes.is_empty()) {
            *self.bytes_by_fed.entry(fed).or_default() += bytes.len() as u64;
        }
        if let Some(fault) = event.fault() {
            self.damaged
                .entry(EventFault::REASONS[fault as usize])
                .or_insert((0, self.events))
                .0 += 1;
        }
        self.events += 1;
    }
}

/// Gives the fault at which the file breaks off, if it does.
fn describe_raw(
    path: &Path,
    systems: &[&dyn System],
    say: &mut dyn FnMut(String),
) -> Result<Option<Error>> {
    let (mut reader, mut summary) = (RawReader::open(path)?, RawSummary::default());
    let fault = match reader.try_for_each(|event| event.map(|event| summary.add(&event))) {
        Err(error) if !error.ends_only_its_file() => return Err(error),
        result => result.err(),
    };
    let format = match reader.format()? {
        RawFormat::Bin => "raw.bin",
        RawFormat::Frd => "FRD",
    };
    say(format!(
        "{}: {} events, in the {format} format",
        path.display(),
        HumanCount(summary.events)
    ));
    for (run, (events, first, last)) in summary.runs {
        say(format!("  run {run}: {} events, in sections {first} to {last}", HumanCount(events)));
    }
    let mut by_system = BTreeMap::<_, Vec<_>>::new();
    for (fed, bytes) in summary.bytes_by_fed {
        let system = systems.iter().find(|system| system.feds().contains(&fed));
        by_system.entry(system.map_or("other", |s| s.name())).or_default().push((fed, bytes));
    }
    for (system, feds) in by_system {
        let (first, last) = (feds[0].0, feds[feds.len() - 1].0);
        let bytes = HumanCount(feds.iter().map(|(_, bytes)| bytes).sum::<u64>() / summary.events);
        say(format!(
            "  {system}: {} FEDs, from {first} to {last}, with {bytes} bytes an event",
            feds.len()
        ));
    }
    for (reason, (events, first)) in summary.damaged {
        say(format!("  damaged, {reason}: {events} events, the first at position {first}"));
    }
    Ok(fault)
}
