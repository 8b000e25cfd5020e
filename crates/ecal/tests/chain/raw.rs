//! Raw data to digis and errors.

use crate::fixture::*;
use cessy_core::{RawEvent, Request, Stamp, Table};
use cessy_ecal::files::{self, Cable};
use cessy_ecal::physics::digi::Digi;
use cessy_ecal::physics::fault::{DataError, Fault};
use cessy_ecal::simulation::Packer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use std::sync::LazyLock;

const FED: u16 = FEDS[1];
/// In a barrel buffer: headers, trigger primitives and selective-readout flags.
const FIRST_TOWER: usize = 9 + 18 + 6;
const QUIET: [u16; 10] = [1 << 12 | 200; 10];

static CABLES: LazyLock<Vec<Cable>> = LazyLock::new(|| FILES.rows(files::ELECTRONICS_MAP));
static PIPELINES: LazyLock<Pipelines> = LazyLock::new(|| {
    let request = Request::default().tables(["ecal_digis", "ecal_errors", "ecal_rechits"]);
    FILES.on_every_backend(&[], request.product::<Table<Digi>>().product::<Table<DataError>>(), &[])
});

fn unpack(mut events: Vec<RawEvent>) -> Vec<(Vec<Digi>, Vec<DataError>)> {
    events
        .iter_mut()
        .for_each(|event| event.set_stamp(Stamp { time: Some(0), ..Stamp::default() }));
    let output = PIPELINES.process(&events);
    (0..events.len()).map(|event| (rows(&output, event), rows(&output, event))).collect()
}

fn words(event: &RawEvent, fed: u16) -> Vec<u64> {
    bytemuck::cast_slice(event.fragment(fed)).to_vec()
}

fn event_of(fed: u16, words: &[u64]) -> RawEvent {
    let mut event = RawEvent::default();
    assert!(event.insert(fed, bytemuck::cast_slice(words)));
    event
}

/// Three towers of two crystals, so seven words each, with this crystal's samples in tower 2.
fn three_towers(samples: [u16; 10]) -> Vec<u64> {
    let chosen =
        CABLES.iter().filter(|c| c.fed == FED && c.tower <= 3 && c.strip == 2 && c.xtal <= 2);
    let digi =
        |c: &Cable| Digi::new(c.det_id, if (c.tower, c.xtal) == (2, 1) { samples } else { QUIET });
    words(&Packer::new(&CABLES).pack(4096, chosen.map(digi)), FED)
}

/// The number of digis, and each error's tower and code.
fn outcome(words: &[u64]) -> (usize, Vec<(u8, u8)>) {
    let (digis, errors) = unpack(vec![event_of(FED, words)]).remove(0);
    assert!(errors.iter().all(|error| error.fed == FED));
    (digis.len(), errors.iter().map(|error| (error.tower, error.code)).collect())
}

#[test]
fn the_words_are_those_of_the_format() {
    let words = three_towers(std::array::from_fn(|k| 0x1101 + k as u16));
    // Crossing 533 and counter 4096, of which the towers have one less.
    assert_eq!((words[0], words[1], words[2] >> 48), (0x5100_1000_2152_7400, 55, 2));
    assert_eq!((words[4], words[54]), (0x0077_7777_7777_7000, 0xa000_0037_0000_0000));
    let second = [
        0xc007_0fff_c215_0a02,
        0xd103_1102_d101_0012,
        0xd107_1106_d105_1104,
        0xc000_110a_d109_1108,
    ];
    assert_eq!(words[FIRST_TOWER + 7..][..4], second);
}

#[test]
fn damage_costs_only_what_it_touches() {
    use Fault::*;
    const SECOND: usize = FIRST_TOWER + 7;
    // The word, lowest bit, width and new value; then the digis that are left, and the errors.
    type Case = ((usize, u32, u32, u64), usize, &'static [(u8, Fault)]);
    let cases: [Case; 22] = [
        ((0, 56, 4, 2), 6, &[]),
        ((0, 56, 4, 3), 0, &[(0, TriggerType)]),
        ((0, 8, 12, 629), 0, &[(0, WrongFed)]),
        ((1, 0, 24, 54), 0, &[(0, WrongLength)]),
        ((4, 12, 4, 5), 6, &[(4, BadState)]),
        ((4, 12, 4, 0), 6, &[(4, Missing)]),
        ((4, 16, 4, 0), 6, &[]),
        ((4, 4, 4, 7), 4, &[(0, StrayWords)]),
        ((4, 8, 4, 7), 4, &[(0, StrayWords)]),
        ((SECOND, 48, 9, 4), 5, &[(0, StrayWords)]),
        ((SECOND + 7, 48, 9, 1), 4, &[(0, StrayWords)]),
        ((SECOND, 48, 9, 0), 4, &[(2, BadLength)]),
        ((SECOND, 48, 9, 8), 4, &[(2, BadLength)]),
        ((SECOND, 48, 9, 511), 4, &[(2, BadLength)]),
        ((SECOND + 7, 48, 9, 10), 4, &[(3, BadLength)]),
        ((SECOND, 0, 7, 3), 4, &[(2, Missing)]),
        ((SECOND, 8, 7, 9), 4, &[(2, SampleCount)]),
        ((SECOND, 16, 12, 1), 4, &[(2, OutOfSync)]),
        ((SECOND, 32, 12, 0), 4, &[(2, OutOfSync)]),
        ((SECOND + 1, 0, 3, 6), 4, &[(2, BadAddress)]),
        ((SECOND + 4, 4, 3, 0), 5, &[(2, BadAddress)]),
        ((SECOND + 4, 4, 3, 1), 5, &[(2, BadAddress)]),
    ];
    for ((word, lowest, width, value), digis, errors) in cases {
        let mut words = three_towers(QUIET);
        words[word] = words[word] & !(((1 << width) - 1) << lowest) | value << lowest;
        let errors = errors.iter().map(|&(tower, fault)| (tower, fault as u8)).collect();
        assert_eq!(outcome(&words), (digis, errors), "word {word}, bit {lowest}");
    }
    assert_eq!(outcome(&three_towers(QUIET)[..4]), (0, vec![(0, TooShort as u8)]));
    let mut words = three_towers(QUIET);
    words.drain(SECOND..SECOND + 7);
    words[1] -= 7;
    assert_eq!(outcome(&words), (4, vec![(2, Missing as u8)]));
}

#[test]
fn simulated_counters_and_disabled_inputs_are_understood() {
    let mut words = three_towers(QUIET);
    (words[2], words[FIRST_TOWER]) = (0, words[FIRST_TOWER] & !(0xfff << 32));
    assert_eq!(outcome(&words), (6, vec![]));
    words.drain(9..27);
    (words[1], words[3]) = (words[1] - 18, words[3] | 1 << 40);
    assert_eq!(outcome(&words), (6, vec![]));
}

#[test]
fn an_address_without_a_crystal_is_an_error_row() {
    let cable = Cable { tower: TOWERS + 1, ..CABLES[0] };
    let event = Packer::new(&[cable]).pack(1, [Digi::new(cable.det_id, QUIET)]);
    let Cable { fed, tower, strip, xtal, .. } = cable;
    assert_eq!(
        unpack(vec![event]),
        [(vec![], vec![DataError { fed, tower, strip, xtal, code: Fault::NotCabled as u8 }])]
    );
}

#[test]
fn impossible_gains_drop_their_crystal() {
    for (gains, fault) in [
        ("1111222221", Fault::None),
        ("1112333333", Fault::None),
        ("1110000033", Fault::None),
        ("1111111200", Fault::None),
        ("2222211111", Fault::None),
        ("1111222211", Fault::GainSwitch),
        ("2222111111", Fault::GainSwitch),
        ("1100000333", Fault::GainZero),
        ("1110000333", Fault::GainZero),
    ] {
        let samples = std::array::from_fn(|k| u16::from(gains.as_bytes()[k] - b'0') << 12 | 4000);
        let expected = if fault == Fault::None { (6, vec![]) } else { (5, vec![(2, fault as u8)]) };
        assert_eq!(outcome(&three_towers(samples)), expected, "{gains}");
    }
    let drifting = std::array::from_fn(|k| if k < 5 { QUIET[k] } else { 4000 + k as u16 });
    assert_eq!(outcome(&three_towers(drifting)), (5, vec![(2, Fault::GainZero as u8)]));
}

fn digis() -> impl Strategy<Value = Vec<Digi>> {
    let ids = Vec::from_iter(CRYSTALS.iter().map(|crystal| crystal.det_id));
    (subsequence(ids.clone(), 0..=ids.len()), vec((1..4u16, any::<[u8; 10]>()), ids.len()))
        .prop_map(|(ids, frames)| {
            let digi = |(id, (gain, counts)): (u32, (u16, [u8; 10]))| {
                Digi::new(id, counts.map(|c| gain << 12 | u16::from(c) << 4))
            };
            ids.into_iter().zip(frames).map(digi).collect()
        })
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn digis_survive_packing(events in vec((digis(), prop_oneof![Just(3563), any::<u32>()]), 1..4)) {
        let packer = Packer::new(&CABLES);
        let raw = events.iter().map(|(digis, counter)| packer.pack(*counter, digis.iter().copied()));
        let expected = Vec::from_iter(events.iter().map(|(digis, _)| (digis.clone(), vec![])));
        prop_assert_eq!(unpack(raw.collect()), expected);
    }

    #[test]
    fn any_damage_gives_sorted_digis_of_known_crystals(
        digis in digis(),
        damages in vec((0..2usize, vec((any::<Index>(), any::<u64>(), any::<u64>()), 1..30)), 6),
    ) {
        let whole = Packer::new(&CABLES).pack(7, digis);
        let damaged = damages.iter().map(|(fed, flips)| {
            let mut words = words(&whole, FEDS[*fed]);
            for (at, a, b) in flips {
                *at.get_mut(&mut words[3..]) ^= a & b;
            }
            event_of(FEDS[*fed], &words)
        });
        for (digis, _) in unpack(damaged.collect()) {
            prop_assert!(digis.is_sorted_by(|a, b| a.det_id < b.det_id));
            prop_assert!(digis.iter().all(|digi| CABLES.iter().any(|cable| cable.det_id == digi.det_id)));
        }
    }
}
