//! Damaged files, signals, and too little disk or GPU memory.

use crate::shell::Shell;
use cessy::GpuDevice;
use std::fs;

const FRD: &str = "data/simulated.raw";

/// The offset of each event in an FRD file without a header, then its end.
fn offsets(file: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| {
        Some(at + 24 + u32::from_le_bytes(*file.get(at + 16..)?.first_chunk()?) as usize)
    };
    std::iter::successors(Some(0), next).collect()
}

#[test]
fn a_damaged_event_is_marked_and_the_others_are_reconstructed() {
    let shell = Shell::simulating("--systems pixel,ecal,hgcal --format frd");
    shell.ok("run data -o clean");
    let mut file = fs::read(shell.path(FRD)).unwrap();
    let at = offsets(&file)[2] + 100;
    file[at] ^= 1;
    fs::write(shell.path(FRD), file).unwrap();
    assert!(shell.ok("run data -o out").contains("1 damaged events"));
    assert_eq!(shell.numbers("out/events.parquet", "fault"), [0, 0, 1, 0, 0]);
    assert_eq!(shell.numbers("out/events.parquet", "event_number"), [1, 2, 3, 4, 5]);
    for table in ["pixel_rechits", "ecal_rechits", "hgcal_rechits"] {
        let mut expected = shell.numbers(&format!("clean/{table}.parquet"), "event");
        expected.retain(|&event| event != 2);
        assert_eq!(shell.numbers(&format!("out/{table}.parquet"), "event"), expected);
    }
    assert!(shell.ok("inspect data").contains("wrong checksum: 1 events, the first at position 2"));
    shell.ok("run data -o digis --tables ecal_digis,hgcal_uncalibrated_hits");
    assert!(shell.ok("run digis --conditions data -o later").contains("1 damaged events"));

    let file = fs::read(shell.path(FRD)).unwrap();
    fs::write(shell.path("cut"), &file[..file.len() - 1]).unwrap();
    shell.refuses("run cut --conditions data -o first --tables ecal_digis", "truncated");
    shell.ok("run first --conditions data -o second");
    assert!(shell.ok("inspect second").contains("4 rows, incomplete"));
}

#[test]
fn a_file_that_is_cut_off_keeps_its_whole_events() {
    let shell = Shell::simulating("--systems pixel --format frd");
    shell.ok("run data -o expected --max-events 3");
    let file = fs::read(shell.path(FRD)).unwrap();
    let start = offsets(&file)[3];
    fs::write(shell.path("data/cut"), &file[..start + 50]).unwrap();
    let cause = format!("cut: event 3, which starts at byte {start}: the file is truncated");
    for format in ["parquet", "arrow"] {
        shell.refuses(&format!("run data/cut -o {format} --format {format}"), &cause);
        shell.ok(&format!("compare {format} expected"));
        assert!(shell.ok(&format!("inspect {format}")).contains("3 rows, incomplete"));
    }
    assert!(!shell.ok("inspect expected").contains("incomplete"));
    shell.refuses("inspect data/cut", &cause);

    shell.refuses(&format!("run data/cut {FRD} -o both"), &cause);
    assert_eq!(shell.numbers("both/events.parquet", "event_number"), [1, 2, 3, 1, 2, 3, 4, 5]);
    shell.ok("run data/cut -o first --shard 0/2");
    shell.refuses("run data/cut -o second --shard 1/2", &cause);
    assert_eq!(shell.numbers("second/events.parquet", "event"), [1, 2]);
}

#[test]
fn a_gpu_with_little_memory_gives_the_same_tables() {
    let shell = Shell::new();
    // The conditions take 3 MB, and each of these events about 5 MB.
    shell.ok("simulate --output busy --events 4 --collisions 30 --systems pixel");
    let job = "run busy busy --tables pixel_rechits,pixel_tracks --overwrite --threads 1 --batch 8";
    shell.ok(&format!("{job} -o expected --backend cpu"));
    let cuda = GpuDevice::cuda(0).is_ok().then_some("cuda");
    for backend in cuda.into_iter().chain(["emulator"]) {
        for (megabytes, remedy) in [(16, "made smaller"), (5, "ran on the CPU")] {
            let options = format!("--backend {backend} --devices 0,0 --gpu-memory {megabytes}");
            let (_, notes) = shell.expect(0, &format!("{job} -o out {options}"));
            assert!(notes.contains(remedy), "{notes}");
            shell.ok("compare out expected");
        }
        shell.refuses(
            &format!("{job} -o out --backend {backend} --gpu-memory 1"),
            "too little free memory",
        );
    }
}

#[cfg(unix)]
mod unix {
    use super::*;
    use std::io::Write;
    use std::process::{Command, Stdio};

    /// Sends `signal` to a job that is waiting for more input, and gives its exit code.
    fn signal_a_job(shell: &Shell, signal: &str) -> Option<i32> {
        let arguments = "run /dev/stdin --conditions data -o out --overwrite --backend cpu";
        let mut job = shell
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut input, events) =
            (job.stdin.take().unwrap(), fs::read(shell.path("data/raw.bin")).unwrap());
        // This is far more than a pipe holds, so afterwards the job is under way.
        input.write_all(&events.repeat(5)).unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", job.id())])
                .status()
                .unwrap()
                .success()
        );
        while input.write_all(&events).is_ok() {}
        job.wait().unwrap().code()
    }

    #[test]
    fn ctrl_c_closes_valid_files_and_replaces_no_result() {
        let shell = Shell::new();
        assert_eq!(signal_a_job(&shell, "INT"), Some(130));
        let events = shell.numbers("out/events.parquet", "event").len();
        shell.ok(&format!("run {} -o expected --max-events {events}", ["data"; 20].join(" ")));
        shell.ok("compare out expected");
        assert!(shell.ok("inspect out").contains("cessy.incomplete: interrupted"));

        shell.ok("run data -o out --overwrite");
        assert_eq!(signal_a_job(&shell, "INT"), Some(130));
        assert_eq!(shell.numbers("out/events.parquet", "event").len(), 5);
        assert!(shell.numbers("out/interrupted-1/events.parquet", "event").len() > 5);
    }

    #[test]
    fn a_kill_or_a_full_disk_leaves_the_earlier_result() {
        let shell = Shell::new();
        assert_eq!(signal_a_job(&shell, "KILL"), None);
        assert!(!shell.path("out").exists());
        shell.ok("run data -o expected --max-events 2");
        shell.ok("run data -o out --max-events 2");
        assert_eq!(signal_a_job(&shell, "KILL"), None);
        shell.ok("compare out expected");

        let mut limited = Command::new("sh");
        let script = "trap '' XFSZ; ulimit -f 50; exec \"$0\" run data -o out --overwrite";
        let output = limited
            .args(["-c", script, env!("CARGO_BIN_EXE_cessy")])
            .current_dir(shell.path("."))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write"));
        shell.ok("compare out expected");
    }
}
