#![no_main]

use cessy::framework::{ConditionsSource, RawEvents};
use cessy::{Sample, SimdLevel};
use std::sync::LazyLock;

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| cessy_fuzz::sample("pixel"));

// Each edit names a file, a word as a number and a scale, which end that counts from, and the new word or
// none to cut the file there. Conditions must be refused or work.
libfuzzer_sys::fuzz_target!(|edits: Vec<(u8, u32, u8, bool, Option<[u8; 4]>)>| {
    let ConditionsSource::Memory(mut files) = SAMPLE.conditions.clone() else { unreachable!() };
    for (file, word, scale, is_from_end, value) in edits {
        let file = usize::from(file) % files.len();
        let bytes = files.values_mut().nth(file).unwrap();
        let Some(last) = bytes.len().checked_sub(4) else { continue };
        let at = 4 * (word >> (scale % 32)) as usize % (last + 1);
        let at = if is_from_end { last - at } else { at };
        match value {
            Some(value) => bytes[at..][..4].copy_from_slice(&value),
            None => bytes.truncate(at),
        }
    }
    let (tables, files) = (["pixel_digis", "pixel_vertices"], ConditionsSource::Memory(files));
    if let Ok(pipeline) = cessy_fuzz::pipeline(&tables, &files, SimdLevel::best()) {
        pipeline.process(RawEvents::of(SAMPLE.events.clone()).unwrap()).unwrap();
    }
});
