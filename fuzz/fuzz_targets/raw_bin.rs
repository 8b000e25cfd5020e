#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| cessy_fuzz::read_raw(file, "raw.bin"));
