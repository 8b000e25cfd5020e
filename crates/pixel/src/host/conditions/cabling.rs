//! `fedIds.bin` and `cablingMap.bin`: which chip each FED, link and chip number stands for.

use super::geometry::{self, DetId};
use super::image::Image;
use crate::physics::cluster::MODULES_PER_FED;
use crate::physics::topology::{CHIPS, MODULES};
use crate::physics::word::{Chip, ROCS, SLOTS};
use cessy_core::{ConditionsFile, Result, ensure};
use std::ops::RangeInclusive;

pub const FEDS_FILE: &str = "fedIds.bin";
pub const FILE: &str = "cablingMap.bin";

pub const FED_IDS: RangeInclusive<u16> = 1200..=1349;
const FILE_SLOTS: usize = 57_600;
const UNCONNECTED: u32 = 9999;
/// After the count of slots in use, up to a multiple of 128 bytes.
const PADDING: usize = 124;

/// One chip's connection.
#[derive(Clone, Copy)]
pub struct Cable {
    pub fed: u32,
    pub link: u32,
    pub roc: u32,
    pub det_id: u32,
    pub chip: u32,
    pub module: u32,
}

/// The place in the file of a FED's slot 0.
fn first_slot(fed: u32) -> usize {
    (fed - u32::from(*FED_IDS.start())) as usize * (SLOTS - 1)
}

pub struct Cabling {
    pub chips: Vec<u32>,
    pub place_in_fed: Vec<u8>,
}

pub fn parse_feds(file: &ConditionsFile) -> Result<Vec<u16>> {
    let mut image = Image::new(file);
    let count: u32 = image.value("the number of FEDs")?;
    let feds: Vec<u32> = image.values(count as usize, &format!("its {count} FEDs"))?;
    image.finish()?;
    ensure!(file, !feds.is_empty(), "it lists no FED");
    for (i, fed) in feds.iter().enumerate() {
        ensure!(
            file,
            u16::try_from(*fed).is_ok_and(|fed| FED_IDS.contains(&fed)),
            "FED {fed} is outside the pixel range, {FED_IDS:?}"
        );
        ensure!(file, !feds[..i].contains(fed), "FED {fed} is listed twice");
    }
    Ok(feds.into_iter().map(|fed| fed as u16).collect())
}

pub fn parse(file: &ConditionsFile, feds: &[u16], det_ids: &[u32]) -> Result<Cabling> {
    let mut image = Image::new(file);
    let table: Vec<u32> = image.values(6 * FILE_SLOTS, "the cabling table")?;
    let bad = image.bytes(FILE_SLOTS, "the bad-chip flags")?;
    let used: u32 = image.value("the number of slots in use")?;
    image.bytes(PADDING, "the padding")?;
    let count: u32 = image.value("the number of do-not-unpack flags")?;
    let skipped = image.bytes(count as usize, "the do-not-unpack flags")?;
    image.finish()?;
    ensure!(file, used as usize <= FILE_SLOTS, "it claims to use {used} of {FILE_SLOTS} slots");

    let mut chips = vec![Chip::UNCONNECTED.0; feds.len() * SLOTS];
    let (mut place_in_fed, mut fed_of) = (vec![0; MODULES], vec![None; MODULES]);
    let mut chips_seen = vec![0u16; MODULES];
    for (&fed, chips) in feds.iter().zip(chips.as_chunks_mut::<SLOTS>().0) {
        let mut modules = 0;
        for (slot, entry) in (1..).zip(&mut chips[1..]) {
            let at = first_slot(fed.into()) + slot as usize;
            // Slots beyond the last FED are zeros.
            if at >= FILE_SLOTS || [0, UNCONNECTED].contains(&table[3 * FILE_SLOTS + at]) {
                continue;
            }
            let [named @ .., det_id, chip, module] =
                [0, 1, 2, 3, 4, 5].map(|k| table[k * FILE_SLOTS + at]);
            let (link, roc) = ((slot - 1) / ROCS as u32 + 1, (slot - 1) % ROCS as u32 + 1);
            let name = format_args!("FED {fed}, link {link}, roc {roc}");
            ensure!(file, named == [fed.into(), link, roc], "the slot of {name} names {named:?}");
            let m = module as usize;
            ensure!(
                file,
                m < MODULES && chip < CHIPS,
                "{name} leads to chip {chip} of module {module}, which does not exist"
            );
            ensure!(
                file,
                det_id == det_ids[m],
                "{name} gives module {module} the det_id {det_id}, but {} has {}",
                geometry::FILE,
                det_ids[m]
            );
            ensure!(
                file,
                chips_seen[m] >> chip & 1 == 0,
                "chip {chip} of module {module} is cabled twice"
            );
            ensure!(file, at < skipped.len(), "{name} has no do-not-unpack flag");
            chips_seen[m] |= 1 << chip;
            if fed_of[m].is_none() {
                ensure!(
                    file,
                    modules < MODULES_PER_FED,
                    "FED {fed} reads over {MODULES_PER_FED} modules"
                );
                (fed_of[m], place_in_fed[m]) = (Some(fed), modules as u8);
                modules += 1;
            }
            // Clusters are found fragment by fragment. In CMS no module spans two.
            ensure!(
                file,
                fed_of[m] == Some(fed),
                "module {module} is cabled to FED {fed} and to another one"
            );
            let masked = bad[at] != 0 || skipped[at] != 0;
            *entry = Chip::new(module, chip, DetId(det_id).is_turned(), masked).0;
        }
    }
    ensure!(
        file,
        fed_of.iter().any(Option::is_some),
        "no chip is cabled to any FED of {FEDS_FILE}"
    );
    Ok(Cabling { chips, place_in_fed })
}

/// The contents of `fedIds.bin` and `cablingMap.bin` for `cables`, which are sorted by FED.
pub fn to_bytes(cables: &[Cable]) -> [Vec<u8>; 2] {
    let mut table = vec![0u32; 6 * FILE_SLOTS];
    table[3 * FILE_SLOTS..].fill(UNCONNECTED);
    let (mut unconnected, mut used) = (vec![1u8; FILE_SLOTS], 0);
    for &Cable { fed, link, roc, det_id, chip, module } in cables {
        let at = first_slot(fed) + ((link - 1) * ROCS as u32 + roc) as usize;
        for (k, value) in [fed, link, roc, det_id, chip, module].into_iter().enumerate() {
            table[k * FILE_SLOTS + at] = value;
        }
        (unconnected[at], used) = (0, used.max(at as u32));
    }
    let mut feds: Vec<u32> = cables.iter().map(|cable| cable.fed).collect();
    feds.dedup();
    feds.insert(0, feds.len() as u32);
    let count = (FILE_SLOTS as u32).to_le_bytes();
    let map: [&[u8]; 6] = [
        bytemuck::cast_slice(&table),
        &unconnected,
        &used.to_le_bytes(),
        &[0; PADDING],
        &count,
        &unconnected,
    ];
    [bytemuck::cast_slice(&feds).to_vec(), map.concat()]
}
