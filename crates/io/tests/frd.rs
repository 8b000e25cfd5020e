//! FRD files, and telling them from `raw.bin`.

use cessy_core::{EventFault, RawEvent, Stamp, TCDS_FED, fed};
use cessy_io::*;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use std::path::Path;
use std::sync::Arc;

const STAMP: Stamp = Stamp { run: Some(7), lumi: Some(8), number: Some(9), time: None };

fn reader(file: &[u8]) -> RawReader<&[u8]> {
    RawReader::new(file, Path::new("input"))
}

fn event(fragments: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    write_frd_event(&mut file, STAMP, false, &Vec::from_iter(fragments.iter().map(|f| &f[..])))
        .unwrap();
    file
}

/// With `spare` bytes more than its version needs.
fn file_header(version: u8, spare: usize, events_size: usize) -> Vec<u8> {
    let size = [0, 24, 32][usize::from(version)] + spare;
    let mut header = [&b"RAW_000"[..], &[b'0' + version], &(size as u16).to_le_bytes()].concat();
    header.resize(size - spare - 8, 1);
    header.extend(((size + events_size) as u64).to_le_bytes());
    header.resize(size, 0xff);
    header
}

fn fragments(event: &RawEvent) -> Vec<Vec<u8>> {
    event.fragments().map(|(_, bytes)| bytes.into()).collect()
}

proptest! {
    #![proptest_config(cessy_testing::config(64))]

    #[test]
    fn events_survive_and_every_cut_is_noticed(
        payloads in vec(btree_map(0..4096u16, vec(any::<u8>(), 0..30), 0..4), 1..4),
        event_version in 5..=6u8,
        file_version in 0..=2u8,
        spare in 0..20usize,
    ) {
        let frame = |(&fed, bytes): (_, &Vec<u8>)| fed::frame(fed, 1, bytes);
        let events = Vec::from_iter(payloads.iter().map(|p| Vec::from_iter(p.iter().map(frame))));
        let mut records = Vec::from_iter(events.iter().map(|f| event(&Vec::from_iter(f.iter().rev().cloned()))));
        records.iter_mut().for_each(|record| record[0] = event_version);
        let mut file = if file_version == 0 { Vec::new() } else { file_header(file_version, spare, records.concat().len()) };
        let ends = Vec::from_iter(records.iter().map(|record| { file.extend(record); file.len() }));

        for cut in 1..=file.len() {
            let (whole, mut results) = (ends.partition_point(|&end| end <= cut), Vec::from_iter(reader(&file[..cut])));
            if cut < file.len() && (file_version > 0 || !ends.contains(&cut)) {
                let error = results.pop().unwrap().unwrap_err();
                prop_assert!(error.ends_only_its_file() && error.to_string().contains(&format!("ends at byte {cut}")), "{}", error);
            }
            let results = results.into_iter().collect::<Result<Vec<_>>>().unwrap();
            prop_assert!(results.iter().all(|event| event.stamp() == STAMP));
            prop_assert_eq!(&Vec::from_iter(results.iter().map(|event| fragments(event))), &events[..whole]);
            let mut skipper = reader(&file[..cut]);
            prop_assert_eq!((0..).take_while(|_| skipper.skip_event().unwrap_or(false)).count(), whole);
        }
    }

    #[test]
    fn a_raw_bin_that_starts_like_frd_is_not_taken_for_it(
        payloads in btree_map(1..4096u16, vec(any::<u8>(), 0..3), 5..=6),
        is_framed: bool,
    ) {
        let (mut event, mut file) = (RawEvent::default(), Vec::new());
        for (&fed, bytes) in &payloads {
            let framed = fed::frame(fed, 1, bytes);
            assert!(event.insert(fed, if is_framed && !bytes.is_empty() { &framed } else { bytes }));
        }
        write_raw_event(&mut file, &[&event]).unwrap();
        prop_assert_eq!(fragments(&reader(&file).next().unwrap().unwrap()), fragments(&event));
    }
}

#[test]
fn a_damaged_event_is_marked_and_the_next_is_read() {
    let good = [fed::frame(1200, 1, &[1; 16]), fed::frame(50, 1, &[])];
    let changed = |at: usize, value| {
        let mut payload = good.concat();
        payload[at] = value;
        event(&[payload])
    };
    let mut flipped = event(&good);
    flipped[40] ^= 1;
    for (record, fault) in [
        (flipped, EventFault::Checksum),
        (changed(7, 0), EventFault::BrokenChain),
        (changed(31, 0), EventFault::BrokenChain),
        (changed(28, 0), EventFault::BrokenChain),
        (changed(28, 3), EventFault::BrokenChain),
        (changed(30, 255), EventFault::BrokenChain),
        (event(&[good.concat(), vec![0; 4]]), EventFault::BrokenChain),
        (event(&[good.concat(), good[0].clone()]), EventFault::RepeatedFed),
    ] {
        let events = reader(&[record, event(&good)].concat()).collect::<Result<Vec<_>>>().unwrap();
        let summary = |e: &Arc<RawEvent>| (e.fault(), e.fragments().len(), e.stamp());
        assert_eq!(
            Vec::from_iter(events.iter().map(summary)),
            [(Some(fault), 0, STAMP), (None, 2, STAMP)]
        );
    }
}

#[test]
fn the_tcds_fragment_gives_the_identity() {
    let stamp = Stamp { run: Some(1), lumi: Some(2), number: Some(3 << 32), time: Some(4) };
    let read = reader(&event(&[stamp.to_tcds(1)])).next().unwrap().unwrap();
    assert_eq!((read.stamp(), read.fragment(TCDS_FED).is_empty()), (stamp, false));
}

#[test]
fn impossible_headers_are_refused_without_reading_on() {
    let numbers = |numbers: &[u32]| Vec::from_iter(numbers.iter().flat_map(|n| n.to_le_bytes()));
    for (file, expected) in [
        (numbers(&[6, 1, 1, 1, u32::MAX, 0]), RawFault::PayloadTooLarge { size: u32::MAX }),
        ([file_header(2, 0, 0), numbers(&[4])].concat(), RawFault::EventVersion(4)),
        ([&b"RAW_0003"[..], &[0; 24]].concat(), RawFault::FileVersion("0003".into())),
        ([&b"RAW_0002"[..], &[0; 24]].concat(), RawFault::FileHeaderSize(0)),
    ] {
        let results = Vec::from_iter(reader(&file));
        assert!(
            matches!(&results[..], [Err(Error::Raw { fault, .. })] if *fault == expected),
            "{results:?}"
        );
    }
}
