//! Events, from ordinary to absurd.

use crate::fixture::*;
use cessy_core::{Backend, RawEvent, fed};
use cessy_pixel::simulation::RawPixel;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::seq::SliceRandom;

fn words(pixels: impl IntoIterator<Item = RawPixel>) -> Vec<(u16, u32)> {
    pixels.into_iter().map(|pixel| PACKER.word(pixel).expect("the module is cabled")).collect()
}

fn event(pixels: impl IntoIterator<Item = RawPixel>) -> RawEvent {
    PACKER.event(1, words(pixels))
}

fn whole_module(module: u16, adc: u8) -> impl Iterator<Item = RawPixel> {
    (0..416).flat_map(move |col| (0..160).map(move |row| RawPixel { module, row, col, adc }))
}

fn shuffled<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.shuffle(&mut rand_pcg::Pcg64::seed_from_u64(1));
    items
}

/// Patches of pixels, often at the edges of chips and modules. Pixels may repeat.
fn pixels() -> impl Strategy<Value = Vec<RawPixel>> {
    let row = prop_oneof![select(&[0u16, 77, 155][..]), 0..=155u16];
    let col = prop_oneof![select(&[0u16, 48, 204, 408][..]), 0..=408u16];
    let offsets = vec((0..5u16, 0..8u16, prop_oneof![0..60u8, any::<u8>()]), 1..25);
    let patch =
        (select(&SOME_MODULES[..]), row, col, offsets).prop_map(|(module, row, col, offsets)| {
            Vec::from_iter(offsets.iter().map(|&(r, c, adc)| RawPixel {
                module,
                row: row + r,
                col: col + c,
                adc,
            }))
        });
    vec(patch, 0..30).prop_map(|patches| patches.concat())
}

/// Once each, by module, and within it by column or in no order: what the fast path takes.
fn tidy_pixels() -> impl Strategy<Value = Vec<RawPixel>> {
    (pixels(), any::<bool>()).prop_map(|(mut pixels, by_column)| {
        pixels.sort_by_key(|pixel| (pixel.module, pixel.col, pixel.row));
        pixels.dedup_by_key(|pixel| (pixel.module, pixel.col, pixel.row));
        let mut pixels = if by_column { pixels } else { shuffled(pixels) };
        pixels.sort_by_key(|pixel| pixel.module);
        pixels
    })
}

fn damaged_event() -> impl Strategy<Value = RawEvent> {
    let word = prop_oneof![Just(0), any::<u32>(), any::<u32>().prop_map(|word| word & !(3 << 24))];
    let garbage = vec((any::<usize>(), select(&FEDS[..]), word), 0..60);
    (prop_oneof![pixels(), tidy_pixels()], garbage).prop_map(|(pixels, garbage)| {
        let mut words = words(pixels);
        garbage
            .into_iter()
            .for_each(|(at, fed, word)| words.insert(at % (words.len() + 1), (fed, word)));
        PACKER.event(1, words)
    })
}

proptest! {
    #![proptest_config(cessy_testing::config(40))]

    #[test]
    fn pixels_survive_packing(mut pixels in tidy_pixels()) {
        let result = check(&[event(pixels.clone())]).remove(0);
        let unpacked = result.digis.iter().map(|d| RawPixel { module: d.module, row: d.row, col: d.col, adc: d.adc });
        pixels.sort_by_key(|&pixel| FEDS.iter().position(|&fed| fed == PACKER.word(pixel).unwrap().0));
        prop_assert_eq!(Vec::from_iter(unpacked), pixels);
        prop_assert!(result.errors.is_empty());
    }

    #[test]
    fn damaged_events_agree_with_the_plain_chain(events in vec(damaged_event(), 1..4)) {
        check(&events);
    }

    #[test]
    fn any_bytes_give_one_result(fragments in vec(vec(prop_oneof![any::<u8>(), Just(0xa8), Just(0x58)], 0..50), 3)) {
        let mut event = RawEvent::default();
        FEDS.iter().zip(&fragments).for_each(|(&fed, bytes)| assert!(event.insert(fed, bytes)));
        let results = Vec::from_iter(PIPELINES.iter().map(|p| reconstruct(p, &[event.clone()]).remove(0)));
        prop_assert!(results.iter().all(|r| r.errors == results[0].errors && r.digis == results[0].digis));
    }
}

#[test]
fn faults_of_the_frame_get_their_codes() {
    let (fed, word) = PACKER.word(RawPixel { module: 0, row: 5, col: 5, adc: 200 }).unwrap();
    let sound = fed::frame(fed, 1, &word.to_le_bytes());
    let with = |changes: &[(usize, u8)]| {
        let mut bytes = sound.clone();
        changes.iter().for_each(|&(at, bits)| bytes[at] ^= bits);
        bytes
    };
    let (id, crc, length, marker) = ((1, 1), (16, 4), (20, 1), (23, 0x10));
    let two_of_each = [&with(&[(0, 8)])[..8], &sound, &with(&[(16, 8), (20, 6)])[16..]].concat();
    for (bytes, codes, hits) in [
        (sound.clone(), &[][..], 1),
        (two_of_each, &[], 1),
        (Vec::new(), &[], 0),
        (with(&[id]), &[32], 1),
        (with(&[id, length]), &[32, 34], 1),
        (with(&[id, marker]), &[32, 33], 0),
        (with(&[id, crc]), &[39], 0),
        (sound[..8].to_vec(), &[33], 0),
        (sound[..20].to_vec(), &[33], 0),
    ] {
        let mut event = RawEvent::default();
        assert!(event.insert(fed, &bytes));
        for pipeline in &*PIPELINES {
            let result = reconstruct(pipeline, &[event.clone()]).remove(0);
            assert_eq!(Vec::from_iter(result.errors.iter().map(|error| error.code)), codes);
            assert_eq!((result.digis.len(), result.hits.len()), (hits, hits));
        }
    }
}

#[test]
fn empty_events_keep_their_place() {
    let one = event([RawPixel { module: 3, row: 0, col: 415, adc: 99 }]);
    let results = check(&[RawEvent::default(), one, event([])]);
    assert_eq!(Vec::from_iter(results.iter().map(|result| result.hits.len())), [0, 1, 0]);
    assert!(check(&[RawEvent::default()])[0].digis.is_empty());
}

#[test]
fn masked_pixels_are_digis_without_a_cluster() {
    let row = whole_module(101, 200).filter(|pixel| pixel.row == 10);
    let result = check(&[event(row)]).remove(0);
    let masked = result.digis.iter().filter(|digi| digi.cluster == -1 && digi.charge == 0);
    assert_eq!(
        Vec::from_iter(masked.map(|digi| digi.col)),
        Vec::from_iter([3, 54].into_iter().chain(312..416))
    );
    assert_eq!(result.hits.len(), 3);
}

#[test]
fn fragments_on_either_side_of_the_shared_memory_limit() {
    let sparse = shuffled(whole_module(0, 150).take(5000));
    let events = [2046, 2048, 2050].map(|len| event(sparse[..len].iter().copied()));
    assert!(check(&events).iter().all(|result| result.hits.len() > 50));
}

#[test]
fn a_module_with_every_pixel_lit_is_one_hit() {
    let result = check(&[event(whole_module(96, 255))]).remove(0);
    assert_eq!((result.digis.len(), result.hits.len()), (66_560, 1));
    assert_eq!((result.hits[0].size_x, result.hits[0].size_y), (-1023, -1023));
}

#[test]
fn charges_saturate() {
    let event = [event(whole_module(96, 255))];
    for backend in Backend::available() {
        let pipeline = pipeline(&FILES, &["pixel.vcal_gain=1000"], backend).unwrap();
        let result = reconstruct(&pipeline, &event).remove(0);
        assert!(result.digis.iter().all(|digi| digi.charge == u16::MAX));
        assert_eq!(result.hits[0].charge, u32::MAX);
    }
}

#[test]
fn one_fragment_may_hold_more_clusters_than_there_are_labels() {
    let isolated =
        |module| whole_module(module, 200).filter(|pixel| pixel.row % 2 + pixel.col % 2 == 0);
    assert_eq!(check(&[event((96..101).flat_map(isolated))])[0].hits.len(), 5 * 16_640);
}

#[test]
fn a_million_words_in_random_order_are_reconstructed_whole() {
    let modules = (0..4).chain(96..108).chain(1207..1230);
    let pixels = shuffled(modules.flat_map(|module| whole_module(module, 60)));
    let real = PIPELINES
        .iter()
        .filter(|p| !matches!(p.backend(), Backend::Gpu(gpu) if gpu.card().is_none()));
    let result = check_on(real, &[event(pixels[..1_000_000].iter().copied())]).remove(0);
    assert_eq!(result.digis.len(), 1_000_000);
    assert!(result.hits.len() > 20_000);
}
