//! Files, selections and conditions as they come in real runs.

use crate::shell::Shell;
use arrow_array::RecordBatch;
use std::fs;

const SYSTEMS: &str = "--systems pixel,strip,ecal";

fn joined(shell: &Shell, folders: &[&str], table: &str) -> RecordBatch {
    let parts = folders.iter().flat_map(|folder| shell.table(&format!("{folder}/{table}.parquet")));
    let parts = Vec::from_iter(parts);
    arrow_select::concat::concat_batches(&parts[0].schema(), &parts).unwrap()
}

#[test]
fn frd_gives_the_tables_of_raw_bin_whatever_its_name() {
    let shell = Shell::simulating(&format!("{SYSTEMS} --run 380000 --format frd"));
    shell.ok(&format!("simulate -o bin --events 5 --collisions 5 {SYSTEMS} --run 380000"));
    shell.ok("run bin -o expected");
    fs::rename(shell.path("data/simulated.raw"), shell.path("data/raw.bin")).unwrap();
    shell.ok("run data -o found");
    assert_eq!(shell.ok("compare found expected").matches("matches").count(), 7);
    assert_eq!(shell.numbers("found/events.parquet", "event_number"), [1, 2, 3, 4, 5]);
    assert_eq!(shell.numbers("found/events.parquet", "run"), [380000; 5]);
}

#[test]
fn shards_and_ranges_join_up_to_the_whole() {
    for (options, table) in [
        ("--systems pixel --format frd", "pixel_rechits"),
        ("--systems pixel,hgcal", "hgcal_rechits"),
    ] {
        let shell = Shell::simulating(options);
        shell.ok("run data data -o whole");
        for i in 0..3 {
            shell.ok(&format!("run data data -o shard{i} --shard {i}/3"));
        }
        shell.ok("run data data -o head --max-events 4");
        shell.ok("run data data -o middle --skip 4 --max-events 3");
        shell.ok("run data data -o tail --skip 7 --max-events 100");
        for table in ["events", table] {
            let whole = joined(&shell, &["whole"], table);
            assert_eq!(joined(&shell, &["shard0", "shard1", "shard2"], table), whole);
            assert_eq!(joined(&shell, &["head", "middle", "tail"], table), whole);
        }
        shell.ok("run data data -o both --skip 2 --max-events 6 --shard 1/2");
        assert_eq!(shell.numbers("both/events.parquet", "event"), [5, 6, 7]);
        assert!(shell.ok("run data -o none --skip 9").contains("Wrote 0 events"));
        shell.refuses("run data -o out --shard 3/3", "from 0 to n - 1");
    }
}

#[test]
fn the_outputs_of_shards_are_input_with_their_own_events() {
    let shell = Shell::simulating("--systems ecal");
    shell.ok("run data -o whole --tables ecal_rechits");
    for i in 0..2 {
        shell.ok(&format!("run data -o shard{i} --shard {i}/2 --tables ecal_digis"));
    }
    let events = shell.whole_table("shard1/events.parquet");
    let columns = events.schema_ref().fields().iter().zip(events.columns());
    let columns =
        columns.map(|(field, values)| (field.name().replace("run", "Run"), values.clone()));
    shell.save("shard1/events.parquet", &RecordBatch::try_from_iter(columns).unwrap());

    shell.ok("run shard0 shard1 --conditions data -o both");
    shell.ok("compare both whole --tables ecal_rechits");
    assert_eq!(shell.numbers("both/events.parquet", "run"), [1; 5]);
    shell.ok("run data -o empty --max-events 0 --tables ecal_digis");
    shell.ok("run empty shard1 --conditions data -o second");
    assert_eq!(shell.numbers("second/events.parquet", "event"), [2, 3, 4]);
}

#[test]
fn conditions_change_with_the_run() {
    let shell = Shell::new();
    let beam_spot = |folder: &str, x: f32| {
        fs::create_dir_all(shell.path(folder)).unwrap();
        fs::write(shell.path(folder).join("beamspot.bin"), [x.to_le_bytes(); 11].concat()).unwrap();
    };
    beam_spot("from5", 0.5);
    beam_spot("from20", 1.0);
    let runs = [(4, "data"), (5, "from5"), (20, "from20"), (19, "from5"), (1, "data")];
    for (i, (run, conditions)) in runs.into_iter().enumerate() {
        let options = "--events 2 --collisions 2 --systems pixel --format frd --overwrite";
        shell.ok(&format!("simulate -o one --run {run} {options}"));
        shell.ok(&format!("run one -o part{i} --conditions data --conditions {conditions}"));
        fs::rename(shell.path("one/simulated.raw"), shell.path(&format!("data/{i}.raw"))).unwrap();
    }
    fs::remove_file(shell.path("data/raw.bin")).unwrap();
    beam_spot("data/run=5", 0.5);
    beam_spot("data/conditions/RUN=020", 1.0);
    let expected = joined(&shell, &["part0", "part1", "part2", "part3", "part4"], "pixel_rechits");
    for options in ["--batch 64", "--batch 3 --backend emulator --devices 0,0"] {
        shell.ok(&format!("run data -o out --overwrite {options}"));
        assert_eq!(&joined(&shell, &["out"], "pixel_rechits")["x"], &expected["x"]);
    }
    assert!(shell.ok("inspect out").contains("cessy.conditions.run=20/beamspot.bin: sha256:"));
    assert!(shell.ok("inspect data").contains("run=5/beamspot.bin: 44 bytes, from run 5 on"));

    fs::remove_file(shell.path("data/beamspot.bin")).unwrap();
    shell.ok("run data/1.raw -o later");
    shell.refuses(
        "run data -o failed",
        "conditions for run 4: conditions file beamspot.bin is missing",
    );
    for (folder, cause) in [("a/run_7", "must be named"), ("b/run=7/inner", "directly in the run")]
    {
        beam_spot(folder, 0.0);
        shell.refuses(
            &format!("run data -o failed --conditions data --conditions {}", &folder[..1]),
            cause,
        );
    }
    fs::rename(shell.path("data/run=5/beamspot.bin"), shell.path("data/run=5/BeamSpot.bin"))
        .unwrap();
    shell.refuses("run data -o failed", "its name must be beamspot.bin");
    beam_spot("data/run=five", 0.0);
    shell.refuses("run data -o failed", "run=five: a run folder must be named");
}

#[test]
fn wrong_conditions_do_not_pass_as_an_empty_detector() {
    let shell = Shell::new();
    shell.ok(&format!("simulate -o busy --events 3 --collisions 30 {SYSTEMS}"));
    fs::create_dir(shell.path("wrong")).unwrap();
    fs::write(shell.path("wrong/fedIds.bin"), [1, 1200].map(u32::to_le_bytes).concat()).unwrap();
    for table in ["strip_channels", "ecal_electronics_map"] {
        let rows = shell.whole_table(&format!("busy/{table}.parquet"));
        shell.save(&format!("wrong/{table}.parquet"), &rows.slice(0, rows.num_rows() / 20));
    }
    for (system, table) in [("pixel", "rechits"), ("strip", "clusters"), ("ecal", "digis")] {
        let job = format!("busy --conditions busy --tables {system}_{table}");
        shell.ok(&format!("run {job} -o right --overwrite"));
        let cause = format!("the {system} conditions do not fit the data");
        shell.refuses(&format!("run {job} --conditions wrong -o out"), &cause);
        shell.refuses(&format!("bench {job} --conditions wrong"), &cause);
    }
    assert!(!shell.path("out").exists());
    // That is too little data to judge by.
    shell.ok("run data -o out --conditions data --conditions wrong --max-events 1");

    shell.ok("simulate -o strips --events 1 --collisions 1 --systems strip");
    shell.refuses("run strips --conditions data -o other", "wanted: strip_channels.parquet");
    assert!(
        shell.expect(0, "run busy --conditions data -o other").1.contains("strip data is not used")
    );
}

#[test]
fn inspect_describes_raw_files_conditions_and_tables() {
    let shell = Shell::simulating("--systems pixel --format frd --run 12");
    let text = shell.ok("inspect data");
    for part in [
        "5 events, in the FRD format",
        "run 12: 5 events",
        "  pixel: ",
        "gain.bin: ",
        "truth_collisions.parquet: 25 rows",
    ] {
        assert!(text.contains(part), "{text}");
    }
    shell.ok("run data -o out --format arrow");
    let text = shell.ok("inspect out");
    assert!(
        text.contains("events.arrow: 5 rows\n  event UInt32") && text.contains("charge_cut"),
        "{text}"
    );
    fs::create_dir(shell.path("empty")).unwrap();
    shell.refuses("inspect empty", "it holds no");
    shell.refuses("inspect nothing", "cannot read nothing");
}

#[test]
fn timing_names_every_stage_and_the_copies() {
    let shell = Shell::new();
    for job in
        ["run data -o out --backend cpu", "bench data --events 2 --threads 1 --backend emulator"]
    {
        let text = shell.ok(&format!("{job} --timing"));
        let share = |name| {
            let line = text.lines().find(|line| line.trim().starts_with(name)).unwrap();
            line.rsplit(' ').next().unwrap().trim_end_matches('%').parse::<f32>().unwrap()
        };
        assert!(share("pixel::ClusterStage") > 0.0 && share("copies to the GPU") < 100.0, "{text}");
    }
}
