//! The example, as its user would run it.

use cessy::io::count_rows;
use std::fs;
use std::process::Command;

#[test]
fn its_table_follows_its_conditions_on_any_backend() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bright-hits"));
        let output = command.current_dir(&folder).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let rows = |table| count_rows(&folder.path().join(format!("{table}.parquet"))).unwrap();
    run("simulate -o data --events 2 --collisions 3 --systems pixel --run 7");
    fs::write(folder.path().join("data/min_charge.txt"), "0\n").unwrap();
    run("run data -o all");
    assert_eq!(rows("all/bright_hits"), rows("all/pixel_rechits"));

    fs::create_dir(folder.path().join("data/run=7")).unwrap();
    fs::write(folder.path().join("data/run=7/min_charge.txt"), "50000\n").unwrap();
    run("run data -o few --backend cpu");
    assert!((1..rows("all/bright_hits")).contains(&rows("few/bright_hits")));
    run("run data -o same --backend emulator");
    run("compare same few");
}
