//! The way from an address in the raw data to a crystal.

use super::CrystalList;
use super::files::{self, Cable};
use crate::physics::crystal::{NO_CRYSTAL, NUMBERS, number};
use crate::physics::dcc::{self, FED_COUNT, FED_SLOTS, FEDS, TOWER_CRYSTALS, TOWERS};
use cessy_core::{Array, Result, Setup, ensure, product};

product! {
    /// The electronics map. No crystal is in it twice.
    pub struct Cabling<M> {
        /// By FED, slot and place in the tower.
        pub crystals: Array<u32, M>,
        /// By FED and slot, 1 if there is a crystal.
        pub is_cabled: Array<u8, M>,
    }
}

impl Cabling {
    pub fn load(setup: &mut Setup, list: &CrystalList) -> Result<Self> {
        let file = setup.read(files::ELECTRONICS_MAP)?;
        let mut crystals = vec![NO_CRYSTAL; FED_COUNT * FED_SLOTS * TOWER_CRYSTALS];
        let (mut is_cabled, mut seen) = (vec![0; FED_COUNT * FED_SLOTS], vec![false; NUMBERS]);
        let is_unknown = list.is_unknown();
        file.for_each_row(|Cable { det_id, fed, tower, strip, xtal }| {
            let address = || format!("FED {fed}, tower {tower}, strip {strip}, xtal {xtal}");
            let has_slot = FEDS.contains(&fed) && (1..=TOWERS).contains(&tower.into());
            let Some(place) = dcc::place((strip, xtal)).filter(|_| has_slot) else {
                return Err(file.error(format!("{} is out of range", address())));
            };
            let (slot, number) = (
                usize::from(fed - FEDS.start()) * FED_SLOTS + usize::from(tower),
                number(det_id as i32) as u32,
            );
            ensure!(file, !is_unknown(det_id), "det_id {det_id} is not in {}", files::CRYSTALS);
            ensure!(
                file,
                !std::mem::replace(&mut seen[number as usize], true),
                "det_id {det_id} occurs twice"
            );
            let known = std::mem::replace(&mut crystals[slot * TOWER_CRYSTALS + place], number);
            ensure!(file, known == NO_CRYSTAL, "{} occurs twice", address());
            is_cabled[slot] = 1;
            Ok(())
        })?;
        ensure!(file, is_cabled.contains(&1), "it lists no crystal");
        Ok(Self { crystals: crystals[..].into(), is_cabled: is_cabled[..].into() })
    }
}
