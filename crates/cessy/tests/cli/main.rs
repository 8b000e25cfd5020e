//! The `cessy` command, on simulated events.

mod faults;
mod input_tables;
mod runs;
mod shell;

use arrow_array::RecordBatch;
use cessy::io::read_table;
use cessy::{GpuDevice, SimdLevel};
use shell::Shell;
use std::fs;

const ALL_TABLES: &str = "--tables pixel_digis,pixel_rechits,pixel_errors";

#[test]
fn tables_do_not_depend_on_how_they_are_made() {
    let shell = Shell::new();
    shell.ok(&format!("run data -o reference {ALL_TABLES} --backend cpu --threads 1 --batch 1"));
    let levels = SimdLevel::available()
        .into_iter()
        .map(|level| format!("--backend cpu --simd {}", level.name()));
    let others = [
        "--threads 16",
        "--batch 256",
        "--format arrow",
        "--compression zstd",
        "--backend emulator --batch 2",
    ];
    for options in levels.chain(others.map(String::from)) {
        shell.ok(&format!("run data -o other --overwrite {ALL_TABLES} {options}"));
        assert_eq!(shell.ok("compare other reference").matches("matches").count(), 4, "{options}");
    }
    shell.ok(&format!("run data -o other --overwrite {ALL_TABLES} --set pixel.charge_cut=30000"));
    assert!(shell.expect(1, "compare other reference").0.contains("pixel_digis: cluster differs"));
}

#[test]
fn row_groups_encoded_in_parallel_stay_in_order() {
    let shell = Shell::new();
    shell.ok("simulate --output busy --events 4 --collisions 100 --systems pixel");
    let inputs = ["busy"; 10].join(" ");
    shell.ok(&format!("run {inputs} -o parquet {ALL_TABLES} --threads 5"));
    shell.ok(&format!("run {inputs} -o arrow {ALL_TABLES} --threads 1 --format arrow"));
    shell.ok("compare parquet arrow");
    let file = fs::File::open(shell.path("parquet/pixel_digis.parquet")).unwrap();
    let metadata = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file);
    assert!(metadata.unwrap().num_row_groups() > 2);
    let events = &shell.table("parquet/events.parquet")[0]["event"];
    assert_eq!(events.to_data().buffer::<u32>(0), Vec::from_iter(0..40));
}

#[test]
fn files_describe_themselves() {
    let shell = Shell::new();
    fs::write(shell.path("cuts.toml"), "[pixel]\r\ncharge_cut = 1\r\ncharge_cut_layer1 = 7\r\n")
        .unwrap();
    for format in ["parquet", "arrow"] {
        let run = format!(
            "run data/raw.bin -o {format} --format {format} --config cuts.toml --set pixel.charge_cut=9"
        );
        assert!(shell.expect(0, &run).1.contains("charge_conversion: run2"));
        assert_eq!(
            shell.files(format),
            format!("events.{format} pixel_errors.{format} pixel_rechits.{format}")
        );
        let schema =
            read_table(&shell.path(&format!("{format}/pixel_rechits.{format}"))).unwrap().schema();
        assert!(schema.fields().iter().all(|field| !field.is_nullable()));
        assert_eq!(schema.field_with_name("x").unwrap().metadata()["unit"], "cm");
        assert_eq!(schema.metadata()["cessy.format_version"], "1");
    }
    let schema = read_table(&shell.path("arrow/events.arrow")).unwrap().schema();
    assert_eq!(schema.metadata()["cessy.version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(schema.metadata()["cessy.conditions.gain.bin"].len(), "sha256:".len() + 64);

    // The recorded parameters reproduce the result.
    let parameters = &schema.metadata()["cessy.parameters"];
    assert!(
        parameters.contains("charge_cut = 9\n") && parameters.contains("charge_cut_layer1 = 7\n")
    );
    fs::write(shell.path("recorded.toml"), parameters).unwrap();
    shell.ok("run data -o again --config recorded.toml");
    shell.ok("compare again parquet");
}

#[test]
fn columns_narrow_the_tables_that_have_them() {
    let shell = Shell::new();
    shell.ok(&format!("run data -o all {ALL_TABLES}"));
    shell.ok(&format!(
        "run data -o few {ALL_TABLES} --backend emulator --columns y_local,det_id,pixel_digis.adc"
    ));
    assert_eq!(shell.columns("few/pixel_rechits.parquet"), "event,det_id,y_local");
    assert_eq!(shell.columns("few/pixel_digis.parquet"), "event,det_id,adc");
    assert_eq!(shell.columns("few/pixel_errors.parquet"), "event,fed,code,word");
    shell.ok("compare all few --subset");
    shell.ok("run data -o least --columns event");
    assert_eq!(shell.columns("least/pixel_rechits.parquet"), "event");
}

#[test]
fn a_failed_run_leaves_the_earlier_result() {
    let shell = Shell::new();
    shell.ok("run data -o first");
    shell.ok("run data -o out");
    shell.refuses("run data -o out", "--overwrite");
    fs::write(shell.path("data/other.bin"), [0xff; 50]).unwrap();
    shell.refuses("run data data/other.bin -o out --overwrite", "other.bin: event 0");
    shell.refuses("run data data/other.bin -o new", "is this a raw.bin or FRD file?");
    assert_eq!(shell.files("."), "data first out");
    assert_eq!(shell.files("out"), shell.files("first"));
    shell.ok("compare out first");
}

#[test]
fn overwriting_removes_earlier_tables_but_not_a_users_own() {
    let shell = Shell::new();
    shell.ok("run data -o out --tables pixel_digis");
    fs::write(shell.path("out/events.parquet"), "mine").unwrap();
    shell.ok("run data -o out --tables pixel_errors --format arrow --overwrite");
    assert_eq!(shell.files("out"), "events.arrow events.parquet pixel_errors.arrow");
}

#[test]
fn conditions_are_found_or_named() {
    let shell = Shell::new();
    shell.ok("run data -o reference");
    fs::create_dir_all(shell.path("moved/conditions")).unwrap();
    fs::copy(shell.path("data/raw.bin"), shell.path("moved/raw.bin")).unwrap();
    shell.refuses("run moved -o out", "no conditions found in moved");
    shell.refuses("run moved -o out --conditions nowhere", "cannot read nowhere");
    fs::write(shell.path("moved/conditions/beamspot.bin"), [[0, 0, 128, 63]; 11].concat()).unwrap();
    shell.refuses("run moved -o out", "fedIds.bin is missing");
    shell.refuses("run data moved -o out", "beamspot.bin differ");

    shell.ok("run moved -o out --conditions data --conditions moved/conditions");
    assert!(shell.expect(1, "compare out reference").0.contains("pixel_rechits: x differs"));
}

#[test]
fn bad_arguments_are_named() {
    let shell = Shell::new();
    shell.refuses("run nothing -o out", "cannot read nothing");
    shell.refuses("run data -o out --tables pixel_hits", "unknown table `pixel_hits`");
    shell.refuses("run data -o out --columns adc", "unknown column `adc`");
    shell.refuses("run data -o out --set pixel.cut=1", "unknown field `cut`");
    shell.refuses("run data -o out --threads 0", "--threads");
    shell.refuses("run data -o data/raw.bin", "cannot write");
    shell.refuses("run data/gain.bin -o out", "gain.bin: event");
    shell.refuses("simulate -o data", "--overwrite");
    shell.refuses("simulate -o out --collisions 99999", "limit");
    shell.refuses("run data -o out --format arrow --compression zstd", "only applies");
    shell.refuses("compare data data --tables nosuch", "unknown table");
    shell.refuses("compare . data", "holds no");
    if GpuDevice::cuda(0).is_err() {
        shell.refuses("run data -o out --backend cuda", "no usable GPU");
    }
    assert_eq!(shell.files("."), "data");
}

#[test]
fn an_input_without_events_gives_empty_tables() {
    let shell = Shell::new();
    fs::write(shell.path("data/raw.bin"), []).unwrap();
    shell.ok("run data -o out");
    assert!(shell.table("out/pixel_rechits.parquet").is_empty());
    shell.refuses("bench data", "no event");
}

#[test]
fn bench_counts_every_timed_event() {
    let shell = Shell::new();
    shell.ok("run data -o out");
    let hits: usize =
        shell.table("out/pixel_rechits.parquet").iter().map(RecordBatch::num_rows).sum();
    for options in ["--backend cpu", "--backend emulator --threads 1 --batch 2 --keep-on-device"] {
        let json = shell.ok(&format!("bench data --events 10 --json {options}"));
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(
            (&json["events"], &json["rows"]["pixel_rechits"]),
            (&10.into(), &(2 * hits).into())
        );
        assert!(json["events_per_s"].is_f64() && json["seconds"].is_f64());
    }
}

#[test]
fn validation_has_the_tolerances_of_pixeltrack_standalone() {
    let shell = Shell::new();
    shell.refuses("run data --validate", "digicluster.bin");
    shell.ok("run data -o out --tables pixel_counts,pixel_track_counts,pixel_vertices");
    let column = |table: &str, name: &str| {
        let table = shell.whole_table(&format!("out/{table}.parquet"));
        table[name].to_data().buffer::<u32>(0).to_vec()
    };
    let write = |name: &str, counts: Vec<u32>| {
        let bytes = Vec::from_iter(counts.into_iter().flat_map(u32::to_le_bytes));
        fs::write(shell.path("data").join(name), bytes).unwrap();
    };
    let hits = ["modules", "words", "clusters"].map(|name| column("pixel_counts", name));
    write("digicluster.bin", (0..5).flat_map(|event| hits.each_ref().map(|c| c[event])).collect());
    let (candidates, events) =
        (column("pixel_track_counts", "candidates"), column("pixel_vertices", "event"));
    let write_more = |percent: u32, vertices: u32| {
        write("tracks.bin", candidates.iter().map(|n| n * (100 + percent) / 100).collect());
        let count = |event| events.iter().filter(|&&other| other == event).count() as u32;
        write("vertices.bin", (0..5).map(|event| count(event) + vertices).collect());
    };
    write_more(1, 1);
    assert!(shell.ok("run data --validate").contains("All 5 events passed"));
    write_more(3, 0);
    assert!(shell.expect(1, "run data --validate").0.contains("tracks.bin: event 0 has"));
    write_more(0, 2);
    assert!(shell.expect(1, "bench data --events 1 --validate").0.contains("vertices, expected"));
    write("vertices.bin", vec![1]);
    shell.refuses("run data --validate", "vertices.bin: it has 4 bytes");
}

#[test]
fn the_seed_alone_decides_the_simulation() {
    let shell = Shell::new();
    shell.ok("simulate --output same --events 5 --collisions 5 --systems pixel --threads 3");
    shell.ok("simulate --output other --events 5 --collisions 5 --systems pixel --seed 2");
    let [data, same, other] =
        ["data", "same", "other"].map(|name| fs::read(shell.path(name).join("raw.bin")).unwrap());
    assert!(data == same && data != other);
    assert_eq!(shell.ok("compare data same").matches("matches").count(), 3);
}

#[test]
fn default_tables_need_both_conditions_and_input() {
    let shell = Shell::new();
    shell.ok("simulate -o both --events 3 --collisions 3 --systems pixel,strip,ecal");
    shell.ok("run both -o all");
    let pixel = "events.parquet pixel_errors.parquet pixel_rechits.parquet";
    assert_eq!(
        shell.files("all"),
        format!(
            "ecal_errors.parquet ecal_rechits.parquet {pixel} strip_clusters.parquet strip_errors.parquet"
        )
    );
    shell.ok("run data --conditions both -o one");
    assert_eq!(shell.files("one"), pixel);

    // Neither the FEDs' format nor the other detector changes the strips.
    shell.ok("simulate -o other --events 3 --collisions 3 --systems strip --set strip.mode=0x3 --set strip.word_order=all_swapped");
    shell.ok("run other -o few --backend emulator --format arrow --columns det_id,amplitudes");
    assert_eq!(shell.columns("few/strip_clusters.arrow"), "event,det_id,amplitudes");
    shell.ok("compare all few --subset --tables strip_clusters,strip_errors");
    shell.refuses("simulate -o out --set strip.mode=2", "not a zero-suppressed mode");
    shell.refuses("simulate -o out --systems tracker", "unknown system");
    shell.refuses("run both -o out --set strip.max_sequential_bad=127", "not between 0 and 126");
}

#[test]
fn the_demo_finds_the_true_hits() {
    let out = Shell::new().ok("demo --collisions 2 --threads 1");
    let numbers = |detector| {
        let verdict = out.lines().find_map(|line| line.strip_prefix(detector)).unwrap();
        Vec::from_iter(verdict.split([' ', '%']).filter_map(|word| word.parse::<f32>().ok()))
    };
    assert!(matches!(numbers("pixel: ")[..], [(99.0..), _, ..12.0, ..25.0]), "{out}");
    assert!(matches!(numbers("tracking: ")[..], [(95.0..), _, ..3.0, ..80.0]), "{out}");
    assert!(matches!(numbers("strip: ")[..], [(98.0..), _, ..0.25]), "{out}");
    assert!(matches!(numbers("ecal: ")[..], [(98.0..), _, _, ..5.0]), "{out}");
    assert!(matches!(numbers("hgcal: ")[..], [100.0, _, _, ..2.0]), "{out}");
}
