//! FED buffers, sound and damaged.

use crate::fixture::*;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use cessy_strip::WordOrder;
use cessy_strip::physics::fault::{Fault, REASONS};
use cessy_strip::simulation::Format;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// Mode, packet code, the largest sample and the low bits that are lost.
const ENCODINGS: [(u8, u8, u16, u16); 14] = [
    (0x3, 0, 1023, 0),
    (0x4, 0, 1023, 0),
    (0x5, 0, 510, 1),
    (0x7, 0, 510, 1),
    (0x8, 0, 255, 0),
    (0x9, 0, 1020, 3),
    (0xa, 0x8a, 1023, 0),
    (0xa, 0xaa, 510, 1),
    (0xa, 0xca, 1020, 3),
    (0xa, 0xea, 255, 0),
    (0xb, 0x8a, 255, 0),
    (0xc, 0, 255, 0),
    (0xd, 0, 1020, 3),
    (0xf, 0, 1023, 0),
];

fn formats() -> impl Strategy<Value = (Format, u16, u16)> {
    let orders = select(&[WordOrder::Usual, WordOrder::BodySwapped, WordOrder::AllSwapped][..]);
    (select(&ENCODINGS[..]), 1..=2u8, orders).prop_map(
        |((mode, packet_code, largest, lost), header_type, word_order)| {
            (Format { mode, packet_code, header_type, word_order }, largest, lost)
        },
    )
}

fn digis(table: &RecordBatch) -> Vec<((u32, u32), u16)> {
    let strips = values::<u16>(table, "strip").into_iter().map(u32::from);
    values(table, "det_id").into_iter().zip(strips).zip(values(table, "adc")).collect()
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn samples_survive_packing(samples in samples(), (format, largest, lost) in formats()) {
        let [table, _, errors] = reconstruct(&[], &[event(&buffers(&samples, format))]);
        let good = samples.into_iter().filter(|&((det_id, _), _)| det_id != BAD_MODULE);
        prop_assert_eq!(digis(&table), Vec::from_iter(good.map(|(place, adc)| (place, adc.min(largest) & !lost))));
        prop_assert_eq!(errors.num_rows(), 0);
    }

    #[test]
    fn damage_to_one_fed_gives_one_result_and_spares_the_other(
        samples in samples(),
        (format, ..) in formats(),
        changes in vec((any::<Index>(), prop_oneof![Just(0u8), Just(255), any::<u8>()]), 1..6),
        cut in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let [mut damaged, sound] = buffers(&samples, format);
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut damaged) = *byte);
        damaged.truncate(cut.map_or(usize::MAX, |cut| cut.index(damaged.len())));
        let [table, _, errors] = reconstruct(&[], &[event(&[damaged, sound])]);
        prop_assert!(values::<u16>(&errors, "fed").iter().all(|&fed| fed == FEDS[0]));
        let digis = digis(&table);
        prop_assert!(digis.is_sorted_by(|a, b| a.0 < b.0));
        prop_assert_eq!(digis.iter().filter(|digi| digi.0.0 == 500).count(), samples.range((500, 0)..).count());
    }
}

/// Module 300 has strips 256 + 20, 21 and 30 on channel 0, the first of the payload.
fn small_buffer(mode: u8) -> Vec<u8> {
    let samples = Samples::from([20, 21, 30].map(|strip| ((300, 256 + strip), 100)));
    let [buffer, _] = buffers(&samples, Format { mode, ..Format::default() });
    buffer
}

/// Where byte `i` of the payload is stored.
fn payload(i: usize) -> usize {
    144 + (i ^ 7)
}

#[track_caller]
fn expect(buffer: Vec<u8>, faults: &[(i8, Fault)], strips: &[u32]) {
    let [table, _, errors] =
        reconstruct(&["strip.apv_emulator_check=true".into()], &[event(&[buffer])]);
    let reasons = errors["reason"].as_string::<i32>().iter().flatten();
    let expected = faults.iter().map(|&(channel, fault)| (channel, REASONS[fault as usize]));
    assert_eq!(
        Vec::from_iter(values(&errors, "channel").into_iter().zip(reasons)),
        Vec::from_iter(expected)
    );
    assert_eq!(Vec::from_iter(digis(&table).iter().map(|digi| digi.0.1 - 256)), strips);
}

fn with(mode: u8, changes: &[(usize, u8)]) -> Vec<u8> {
    let mut buffer = small_buffer(mode);
    changes.iter().for_each(|&(at, byte)| buffer[at] = byte);
    buffer
}

#[test]
fn a_dropped_fed_gives_one_row() {
    let trailer = small_buffer(0xc).len() - 8;
    for (at, byte, fault) in [
        (15, 0, Fault::WordOrder),
        (7, 0, Fault::Marker),
        (trailer + 7, 0, Fault::Marker),
        (trailer + 4, 1, Fault::Length),
        (trailer + 1, 0x40, Fault::Link),
        (1, 49, Fault::SourceId),
        (14, 0x3c, Fault::HeaderType),
        (14, 0x10, Fault::Mode),
        (14, 0x12, Fault::NotZeroSuppressed),
        (10, 0x80, Fault::Overflow),
        (payload(1), 9, Fault::BeyondPayload),
        (payload(9), 1, Fault::ShortChannel),
    ] {
        expect(with(0xc, &[(at, byte)]), &[(-1, fault)], &[]);
    }
    let mut zero_body = small_buffer(0xc);
    zero_body[144..trailer].fill(0);
    expect(zero_body, &[(-1, Fault::ShortChannel)], &[]);
    expect(vec![0; 200], &[(-1, Fault::WordOrder)], &[]);
    expect(small_buffer(0xc)[..16].to_vec(), &[(-1, Fault::ShortBuffer)], &[]);
    expect(
        cessy_core::fed::frame(50, 1, &small_buffer(0xc)[8..40]),
        &[(-1, Fault::ShortBuffer)],
        &[],
    );
    expect(Vec::new(), &[], &[]);
}

#[test]
fn each_skipped_channel_of_a_good_module_gives_a_row() {
    expect(with(0xc, &[(16 + 8, 0x7f)]), &[(0, Fault::Status)], &[]);
    expect(with(0xc, &[(11, 0x7f)]), &[(95, Fault::UnitAbsent)], &[20, 21, 30]);
    expect(with(0xc, &[(13, 1), (12, 0xf5)]), &[(12, Fault::ApvAddress)], &[20, 21, 30]);

    let sound = small_buffer(0xc);
    let mut body = [&sound[8..144], &[0; 4096], &sound[144..sound.len() - 8]].concat();
    let mut logical = Vec::from_iter((0..sound.len() - 152).map(|i| sound[payload(i)]));
    logical[1] += 16;
    logical.splice(9..9, [0; 4096]);
    logical.iter().enumerate().for_each(|(i, &byte)| body[payload(i) - 8] = byte);
    expect(cessy_core::fed::frame(50, 1, &body), &[(0, Fault::LongChannel)], &[]);
}

#[test]
fn a_damaged_run_keeps_what_came_before() {
    // The channel is: length, length; 20, 2, sample, sample; 30, 1, sample.
    let (first, count) = (payload(6), payload(7));
    expect(with(0xc, &[(count, 0)]), &[], &[20, 21]);
    expect(with(0xc, &[(first, 21)]), &[(0, Fault::RunOutOfOrder)], &[20, 21]);
    expect(with(0xc, &[(count, 200)]), &[(0, Fault::RunCutOff)], &[20, 21, 30]);
    expect(with(0xc, &[(payload(2), 255)]), &[(0, Fault::RunPastLastStrip)], &[255]);
    // In 10 bits the first run takes three bytes, and the last one's two hold only one sample.
    expect(with(0x3, &[(payload(8), 2)]), &[(0, Fault::RunCutOff)], &[20, 21, 30]);
}
