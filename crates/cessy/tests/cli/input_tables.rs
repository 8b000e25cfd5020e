//! Input that starts at a table.

use crate::shell::Shell;
use arrow_array::{ArrayRef, Float32Array, Float64Array, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use std::fs;
use std::sync::Arc;

const DIGIS: &str = "ecal_digis.parquet";
const HITS: &str = "ecal_uncalibrated_hits.parquet";
const EVENTS: &str = "events.parquet";

/// Simulated events in `data`, and every step's table in `all`.
fn shell() -> Shell {
    let shell = Shell::simulating("--systems ecal");
    shell.ok("run data -o all --tables ecal_digis,ecal_uncalibrated_hits,ecal_rechits");
    shell
}

/// The table with `edit` applied to each column, and without those for which it gives nothing.
fn edited(rows: &RecordBatch, edit: impl Fn(&str, &ArrayRef) -> Option<ArrayRef>) -> RecordBatch {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns()).rev();
    let columns = columns
        .filter_map(|(field, values)| Some((field.name(), edit(field.name(), values)?, true)));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn with(rows: &RecordBatch, column: &str, values: Option<ArrayRef>) -> RecordBatch {
    edited(rows, |name, old| if name == column { values.clone() } else { Some(old.clone()) })
}

fn take(rows: &RecordBatch, order: impl Iterator<Item = usize>) -> RecordBatch {
    arrow_select::take::take_record_batch(
        rows,
        &UInt32Array::from_iter_values(order.map(|row| row as u32)),
    )
    .unwrap()
}

#[test]
fn every_step_gives_the_same_rechits() {
    let shell = shell();
    let same = |input: &str| {
        let notes = shell
            .expect(0, &format!("run {input} --conditions data -o out --overwrite --batch 2"))
            .1;
        assert_eq!(shell.files("out"), "ecal_rechits.parquet events.parquet");
        shell.ok("compare out all --tables ecal_rechits");
        notes
    };
    assert!(same("all").contains("ecal_uncalibrated_hits.parquet is not read"));
    same(&format!("all/{HITS} --backend emulator"));
    shell.ok("run data -o arrow --tables ecal_digis --format arrow");
    same("arrow");
    shell.refuses(
        &format!("run all/{HITS} --conditions data -o x --tables ecal_digis"),
        "need ecal_digis.parquet",
    );

    shell.ok("run all all --conditions data -o twice");
    shell.ok("run data data -o twice_raw");
    shell.ok("compare twice twice_raw --tables ecal_rechits");
    shell.refuses("run all data --conditions data -o x", "must start at the same step");
    assert!(shell.ok("bench all --conditions data --events 7 --json").contains("\"events\":7"));
}

#[test]
fn tables_saved_by_other_tools_give_the_same_rechits() {
    let shell = shell();
    for (file, integers) in [(DIGIS, DataType::Int64), (HITS, DataType::Float64)] {
        let widen = |_: &str, values: &ArrayRef| {
            let to = if values.data_type().is_integer() { &integers } else { &DataType::Float64 };
            arrow_cast::cast(values, to).ok()
        };
        let (rows, events) =
            (shell.whole_table(&format!("all/{file}")), shell.whole_table("all/events.parquet"));
        let len = rows.num_rows();
        shell.save(
            &format!("{file}.d/{file}"),
            &edited(&take(&rows, (0..len).map(|row| row * 100_003 % len)), widen),
        );
        let events = edited(&take(&events, (0..5).rev()), |_, values| {
            arrow_cast::cast(values, &DataType::Int64).ok()
        });
        shell.save(&format!("{file}.d/{EVENTS}"), &events);
        shell.ok(&format!("run {file}.d --conditions data -o out --overwrite"));
        shell.ok("compare out all --tables ecal_rechits");
    }

    // pandas saves NaN as a missing value.
    let hits = shell.whole_table(&format!("all/{HITS}"));
    for (folder, error) in [("nan", Some(f32::NAN)), ("null", None)] {
        let errors = Arc::new(Float32Array::from(vec![error; hits.num_rows()]));
        shell.save(
            &format!("{folder}/{HITS}"),
            &with(&with(&hits, "oot_m1", None), "amplitude_error", Some(errors)),
        );
        fs::copy(shell.path("all").join(EVENTS), shell.path(folder).join(EVENTS)).unwrap();
        shell.ok(&format!("run {folder} --conditions data -o {folder}_out"));
    }
    shell.ok("compare nan_out null_out");
}

#[test]
fn events_keep_their_numbers_and_need_a_time() {
    let shell = shell();
    let (digis, events) =
        (shell.whole_table("all/ecal_digis.parquet"), shell.whole_table("all/events.parquet"));
    let only_third =
        with(&digis.slice(0, 3), "event", Some(Arc::new(UInt32Array::from(vec![2; 3]))));
    shell.save("in/ecal_digis.parquet", &only_third);
    shell.refuses("run in --conditions data -o out", "event 2: ecal_rechits need the event's time");
    shell.ok("run in --conditions data -o untimed --tables ecal_uncalibrated_hits");
    assert_eq!(shell.whole_table("untimed/events.parquet").num_rows(), 3);
    shell.refuses("run untimed --conditions data -o out", "need the event's time");

    let zero = Arc::new(UInt32Array::from(vec![0; 5]));
    shell.save("in/events.parquet", &with(&with(&events, "has_time", None), "time", Some(zero)));
    shell.ok("run in --conditions data -o out");
    assert_eq!(
        shell.whole_table("out/events.parquet")["has_time"].to_data().buffer::<u8>(0),
        [1; 5]
    );
    assert_eq!(
        shell.whole_table("out/ecal_rechits.parquet")["event"].to_data().buffer::<u32>(0),
        [2; 3]
    );
    shell.save("in/events.parquet", &take(&events, [2, 2].into_iter()));
    shell.refuses("run in --conditions data -o x", "events.parquet: event 2: it has 2 rows");
}

#[test]
fn unusable_tables_are_named() {
    let shell = shell();
    let digis = shell.whole_table("all/ecal_digis.parquet").slice(0, 2);
    let refuses = |rows: RecordBatch, cause| {
        shell.save("in/ecal_digis.parquet", &rows);
        let message =
            shell.expect(2, "run in --conditions data -o out --tables ecal_uncalibrated_hits").1;
        assert!(message.contains(cause) && message.contains("in/ecal_digis.parquet"), "{message}");
    };
    let set = |column, value: Option<f64>| {
        with(&digis, column, Some(Arc::new(Float64Array::from(vec![value; 2]))))
    };
    refuses(with(&digis, "sample_3", None), "column `sample_3` is missing");
    refuses(with(&digis.slice(0, 0), "det_id", None), "column `det_id` is missing");
    refuses(with(&digis, "event", None), "column `event` is missing");
    let phase2 = digis.schema_ref().fields().iter().map(|field| field.name().replace("_9", "_10"));
    refuses(
        RecordBatch::try_from_iter(phase2.zip(digis.columns().iter().cloned())).unwrap(),
        "should be ecal_phase2_digis",
    );
    refuses(take(&digis, [0, 1, 0].into_iter()), "occurs twice");
    refuses(set("det_id", Some(12.0)).slice(0, 1), "event 0: det_id 12");
    refuses(set("sample_0", None), "has a missing value");
    refuses(set("sample_0", Some(1.5)), "not a whole number");
    refuses(set("sample_0", Some(70_000.0)), "column `sample_0`");
    refuses(set("event", Some(-1.0)), "column `event`");
    refuses(set("event", Some(4e9)), "not CMS's event number");
    refuses(
        with(&digis, "det_id", arrow_cast::cast(&digis["det_id"], &DataType::Float32).ok()),
        "float32",
    );

    shell.save("data/ecal_digis.parquet", &set("event", Some(5.0)));
    shell.refuses("run data -o out", "the raw data has only 5 events");
    fs::write(shell.path("in").join(DIGIS), "PAR1").unwrap();
    shell.refuses("run in -o out", "cannot read in/ecal_digis.parquet");
    shell.refuses("run all/ecal_rechits.parquet -o out", "no table that input can start at");
    shell.refuses("run all -o out", "no conditions found");
    assert_eq!(shell.files("."), "all data in");
}

#[test]
fn output_never_replaces_input() {
    let shell = shell();
    let before = shell.files("all");
    shell.refuses("run all --conditions data -o ./all --overwrite", "is input of this job");
    assert_eq!(shell.files("all"), before);
    shell.ok("run data -o data");
    shell.ok("run data -o data --overwrite");
    shell.ok("compare data all --tables ecal_rechits,events");
}

#[test]
fn a_simulation_leaves_no_table_of_an_earlier_one() {
    let shell = Shell::simulating("--systems ecal --set ecal.phase=2");
    assert!(shell.ok("run data -o out").contains("306,000 rows"));
    shell.ok("simulate -o data --overwrite --systems ecal --events 1");
    assert!(!shell.files("data").contains("phase2_digis"));
}

#[test]
fn raw_data_and_a_table_make_one_job() {
    let shell = Shell::simulating("--systems pixel,hgcal");
    shell.ok("run data -o both --backend emulator --batch 2");
    assert_eq!(
        shell.files("both"),
        "events.parquet hgcal_rechits.parquet pixel_errors.parquet pixel_rechits.parquet"
    );
    assert!(
        shell
            .expect(0, "run data/hgcal_digis.parquet -o alone")
            .1
            .contains("a GPU would not be quicker")
    );
    assert!(
        shell
            .expect(0, "run data -o few --tables pixel_errors")
            .1
            .contains("hgcal_digis is not used")
    );
    shell.ok("compare alone both --tables hgcal_rechits");
    assert!(
        shell.whole_table("alone/hgcal_rechits.parquet")["flag_bits"]
            .to_data()
            .buffer::<u32>(0)
            .iter()
            .all(|&bits| bits == 1)
    );
}
