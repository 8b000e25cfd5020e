#![no_main]

use cessy_fuzz::Unpacker;
use std::sync::LazyLock;

static UNPACKER: LazyLock<Unpacker> =
    LazyLock::new(|| Unpacker::new("strip", &["strip_digis", "strip_clusters", "strip_errors"]));

libfuzzer_sys::fuzz_target!(|data: &[u8]| UNPACKER.check(data));
