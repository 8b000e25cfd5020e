//! Digis to raw data.

use crate::files::Cable;
use crate::physics::dcc::{self, CRYSTAL_WORDS, FEDS, Field, HEADER_WORDS, SUPPRESSED, TOWERS};
use crate::physics::digi::{Digi, SAMPLES};
use cessy_core::{RawEvent, fed};
use std::collections::HashMap;

/// The format version of recorded data since 2009.
const VERSION: u32 = 2;
/// The marks that the electronics put on every word of a tower's block.
const TOWER_MARKS: u64 = 0xc000_0000_c000_0000;

/// Makes the buffers of all 54 FEDs. Their trigger and selective-readout blocks hold zeros.
pub struct Packer(HashMap<u32, Cable>);

impl Packer {
    /// A packer for this electronics map.
    pub fn new(cables: &[Cable]) -> Self {
        Self(cables.iter().map(|cable| (cable.det_id, *cable)).collect())
    }

    /// The event with these digis, whose trigger is number `counter`.
    ///
    /// # Panics
    /// If a crystal is not in the map.
    pub fn pack(&self, counter: u32, digis: impl IntoIterator<Item = Digi>) -> RawEvent {
        let mut digis = Vec::from_iter(digis.into_iter().map(|digi| (self.0[&digi.det_id], digi)));
        digis.sort_by_key(|(cable, _)| (cable.fed, cable.tower, cable.strip, cable.xtal));
        let (mut event, mut rest) = (RawEvent::default(), &digis[..]);
        for fed in FEDS {
            let own = rest.split_off(..rest.partition_point(|(cable, _)| cable.fed == fed));
            let is_new = event.insert(
                fed,
                bytemuck::cast_slice(&buffer(fed, counter, own.expect("it is a prefix"))),
            );
            assert!(is_new);
        }
        event
    }
}

fn buffer(fed: u16, counter: u32, digis: &[(Cable, Digi)]) -> Vec<u64> {
    let towers = Vec::from_iter(digis.chunk_by(|a, b| a.0.tower == b.0.tower));
    let mut at = HEADER_WORDS + dcc::input_words(fed).iter().sum::<usize>();
    let payload_words = at - 1 + towers.len() + CRYSTAL_WORDS * digis.len();
    let mut words = Vec::from_iter(
        fed::frame(fed, counter, &vec![0; 8 * payload_words])
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u64::from_le_bytes(bytes)),
    );
    Field::CROSSING.set(&mut words, counter % dcc::LAST_CROSSING + 1);
    Field::LENGTH.set(&mut words, payload_words as u32 + 2);
    Field::VERSION.set(&mut words, VERSION);
    Field::SELECTIVE_READOUT.set(&mut words, 1);
    (1..=TOWERS).for_each(|tower| Field::tower_state(tower).set(&mut words, SUPPRESSED));

    let (crossing, counter) = dcc::tower_stamp(&words);
    for tower in towers {
        let (id, length) = (tower[0].0.tower, 1 + CRYSTAL_WORDS * tower.len());
        Field::tower_state(id.into()).set(&mut words, 0);
        let block = &mut words[at..at + length];
        block.fill(TOWER_MARKS);
        Field::TOWER_ID.set(block, id.into());
        Field::TOWER_SAMPLES.set(block, SAMPLES as u32);
        Field::TOWER_CROSSING.set(block, crossing);
        Field::TOWER_COUNTER.set(block, counter);
        Field::TOWER_LENGTH.set(block, length as u32);
        for (words, (cable, digi)) in block[1..].chunks_mut(CRYSTAL_WORDS).zip(tower) {
            Field::STRIP.set(words, cable.strip.into());
            Field::XTAL.set(words, cable.xtal.into());
            (0..SAMPLES).for_each(|k| Field::sample(k).set(words, digi.samples()[k].into()));
        }
        at += length;
    }
    words
}
