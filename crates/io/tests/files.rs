//! Raw files, output folders and comparison.

use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch, UInt16Array, UInt64Array};
use cessy_core::RawEvent;
use cessy_io::*;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use tempfile::{TempDir, tempdir};

type Fragments = BTreeMap<u16, Vec<u8>>;

fn read(bytes: &[u8]) -> Vec<Result<Fragments>> {
    let unpack =
        |event: Arc<RawEvent>| event.fragments().map(|(fed, bytes)| (fed, bytes.into())).collect();
    RawReader::new(bytes, Path::new("some.bin")).map(|event| event.map(unpack)).collect()
}

proptest! {
    #![proptest_config(cessy_testing::config(64))]

    #[test]
    fn raw_events_survive_and_every_cut_is_noticed(
        events in vec(btree_map(0..=4096u16, vec(any::<u8>(), 0..30), 0..4), 0..4),
    ) {
        let (mut file, mut ends) = (Vec::new(), vec![0]);
        for fragments in &events {
            let mut event = RawEvent::default();
            fragments.iter().for_each(|(&fed, bytes)| assert!(event.insert(fed, bytes)));
            write_raw_event(&mut file, &[&event]).unwrap();
            ends.push(file.len());
        }
        for cut in 0..=file.len() {
            let whole = ends.partition_point(|&end| end <= cut) - 1;
            let mut results = read(&file[..cut]);
            if ends[whole] != cut {
                let message = results.pop().unwrap().unwrap_err().to_string();
                let start = format!("some.bin: event {whole}, which starts at byte {}: the file is truncated", ends[whole]);
                prop_assert!(message.starts_with(&start), "{}", message);
            }
            prop_assert_eq!(&results.into_iter().collect::<Result<Vec<_>>>().unwrap(), &events[..whole]);
        }
    }
}

#[test]
fn impossible_headers_are_refused_without_reading_on() {
    for (numbers, expected) in [
        (&[5000][..], RawFault::TooManyFragments(5000)),
        (&[1, 70_000, 0], RawFault::BadFed(70_000)),
        (&[2, 1200, 0, 1200, 0], RawFault::RepeatedFed(1200)),
        (&[1, 1200, u32::MAX], RawFault::TooLarge { fed: 1200, size: u32::MAX }),
    ] {
        let results = read(&Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes())));
        assert!(matches!(&results[..], [Err(Error::Raw { fault, .. })] if *fault == expected));
    }
}

fn listing(folder: &Path) -> BTreeMap<String, String> {
    let entry = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        (
            entry.file_name().into_string().unwrap(),
            fs::read_to_string(entry.path()).unwrap_or_default(),
        )
    };
    folder.read_dir().unwrap().map(entry).collect()
}

fn stage(path: &Path, overwrite: bool, files: &[&str], text: &str) -> Result<OutputFolder> {
    let folder = OutputFolder::create(path, vec!["marker".into(), "table".into()], overwrite)?;
    files
        .iter()
        .for_each(|name| folder.create_file(name).unwrap().0.write_all(text.as_bytes()).unwrap());
    Ok(folder)
}

#[test]
fn a_folder_appears_only_when_committed() {
    let root = tempdir().unwrap();
    let out = root.path().join("out");
    let folder = stage(&out, false, &["marker"], "").unwrap();
    assert!(!out.exists());
    drop(folder);
    assert!(listing(root.path()).is_empty());
}

#[test]
fn overwriting_replaces_the_old_result_and_nothing_else() {
    let root = tempdir().unwrap();
    let out = root.path().join("new/out");
    stage(&out, false, &["marker", "table"], "old").unwrap().commit().unwrap();
    fs::write(out.join("notes"), "mine").unwrap();
    let before = listing(&out);

    assert!(matches!(stage(&out, false, &[], ""), Err(Error::Exists { .. })));
    drop(stage(&out, true, &["marker"], "abandoned"));
    assert_eq!(listing(&out), before);

    stage(&out, true, &["marker"], "new").unwrap().commit().unwrap();
    assert_eq!(
        listing(&out),
        [("marker".into(), "new".into()), ("notes".into(), "mine".into())].into()
    );
}

#[test]
fn of_two_racing_jobs_the_second_fails() {
    let root = tempdir().unwrap();
    let out = root.path().join("out");
    let [first, second] =
        ["first", "second"].map(|text| stage(&out, false, &["marker"], text).unwrap());
    first.commit().unwrap();
    assert!(matches!(second.commit(), Err(Error::Exists { .. })));
    assert_eq!(listing(&out)["marker"], "first");
}

/// A folder with the table `t`, written one row to a batch.
fn table(columns: &[(&str, ArrayRef)]) -> TempDir {
    let (folder, rows) =
        (tempdir().unwrap(), RecordBatch::try_from_iter(columns.iter().cloned()).unwrap());
    let file = fs::File::create(folder.path().join("t.arrow")).unwrap();
    let mut writer = arrow_ipc::writer::FileWriter::try_new(file, &rows.schema()).unwrap();
    (0..rows.num_rows()).for_each(|row| writer.write(&rows.slice(row, 1)).unwrap());
    writer.finish().unwrap();
    folder
}

#[test]
fn comparison_is_exact_unless_told_otherwise() {
    let id = |values: &[u16]| ("id", Arc::new(UInt16Array::from(values.to_vec())) as ArrayRef);
    let x = |values: &[f32]| ("x", Arc::new(Float32Array::from(values.to_vec())) as ArrayRef);
    let reference = table(&[id(&[1, 2]), x(&[0.0, 100.0])]);
    let verdict = |comparison: &Comparison, columns: &[(&str, ArrayRef)]| {
        comparison.folders(table(columns).path(), reference.path()).unwrap()[0].to_string()
    };
    let exact = Comparison::default();
    let within = |text: &str| Comparison {
        tolerances: vec![text.parse().unwrap()],
        ..Comparison::default()
    };

    let wide = ("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef);
    assert_eq!(verdict(&exact, &[x(&[0.0, 100.0]), wide]), "t: matches");
    assert_eq!(
        verdict(&exact, &[id(&[1, 2]), x(&[-0.0, 100.0])]),
        "t: x differs in 1 rows (row 0 has -0.0 for 0.0)"
    );
    assert_eq!(verdict(&exact, &[id(&[1]), x(&[0.0])]), "t: 1 rows for 2");
    assert!(verdict(&exact, &[id(&[1, 2])]).contains("x is missing"));

    let near = [id(&[1, 2]), x(&[0.0, 100.5])];
    for (limit, matches) in
        [("x=0.5", true), ("x=0.4", false), ("t.x=1%", true), ("x=0.4%", false), ("u.x=9", false)]
    {
        assert_eq!(verdict(&within(limit), &near) == "t: matches", matches, "{limit}");
    }
    assert_ne!(verdict(&within("x=1e9"), &[id(&[1, 2]), x(&[0.0, f32::NAN])]), "t: matches");

    let differ = |comparison: &Comparison, a, b| {
        !comparison.folders(table(&[a]).path(), table(&[b]).path()).unwrap()[0]
            .differences
            .is_empty()
    };
    assert!(differ(&within("x=1%"), x(&[1.0]), x(&[f32::INFINITY])));
    let (signed, unsigned) =
        (Int64Array::from(vec![(1 << 53) + 1]), UInt64Array::from(vec![1 << 53]));
    assert!(differ(&exact, ("id", Arc::new(signed)), ("id", Arc::new(unsigned))));

    let loose = Comparison { subset: true, any_order: true, ..Comparison::default() };
    let shuffled = [id(&[2, 1]), x(&[100.0, 0.0]), ("extra", id(&[0, 0]).1)];
    assert_eq!(verdict(&loose, &shuffled), "t: matches");
    assert!(verdict(&exact, &shuffled).contains("extra is missing"));
}
