//! Telling the user. Results go to standard output, everything else to standard error.

use crate::{Job, PreparedJob, Throughput, Totals};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

/// Quicker jobs show no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

pub fn note(text: impl Display) {
    // A closed standard error is no reason to stop a job.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Prepares `job`, and says what it chose.
pub fn prepare(job: &Job) -> crate::Result<PreparedJob> {
    job.prepare().inspect(|job| job.notes().iter().for_each(note))
}

/// What a job has to say when it has run.
pub fn afterwards(out: &mut impl Write, job: &PreparedJob) -> io::Result<()> {
    job.pipeline().memory_note().into_iter().for_each(note);
    job.pipeline().take_timing().map_or(Ok(()), |timing| writeln!(out, "{timing}"))
}

/// A progress callback that draws a bar on a terminal, until `position` reaches `end`.
pub fn progress(end: u64, position: fn(&Totals) -> u64) -> impl FnMut(&Totals) + Send {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg} events  {eta} left");
    let bar = ProgressBar::new(end).with_style(style.expect("the template is valid"));
    let bar = bar.with_finish(ProgressFinish::AndClear);
    move |totals| {
        if !bar.is_hidden() && bar.elapsed() > BAR_DELAY {
            bar.set_message(HumanCount(totals.events).to_string());
            bar.set_position(position(totals));
        }
    }
}

pub fn rows(out: &mut impl Write, totals: &Totals) -> io::Result<()> {
    for (table, &rows) in &totals.rows {
        writeln!(out, "  {table:<24}{:>14} rows", HumanCount(rows).to_string())?;
    }
    match totals.damaged_events {
        0 => Ok(()),
        events => {
            writeln!(out, "{events} damaged events were not reconstructed; see `fault` in `events`")
        }
    }
}

pub fn throughput(out: &mut impl Write, throughput: &Throughput) -> io::Result<()> {
    let (events, seconds) =
        (HumanCount(throughput.totals.events), throughput.elapsed.as_secs_f64());
    let rate = throughput.events_per_second();
    writeln!(out, "Reconstructed {events} events in {seconds:.3} s: {rate:.1} events/s")?;
    rows(out, &throughput.totals)
}
