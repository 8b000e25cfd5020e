#![no_main]

// Random bytes rarely have the right checksum, so they are also tried as the payload of a valid event.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    cessy_fuzz::read_raw(data, "a.raw");
    cessy_fuzz::read_raw(&[b"RAW_000", data].concat(), "a.raw");
    let mut file = Vec::new();
    cessy::io::write_frd_event(&mut file, Default::default(), false, &[data]).unwrap();
    cessy_fuzz::read_raw(&file, "a.raw");
});
