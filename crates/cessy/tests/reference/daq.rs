//! FRD events around two recorded fragments, and one that was worked out from CMSSW's source.

use cessy::io::{RawReader, write_frd_event};
use libtest_mimic::Failed;
use std::fs;
use std::path::Path;

pub fn check(folder: &Path) -> Result<(), Failed> {
    let page = fs::read_to_string(folder.join("README.md"))?;
    let example = page.lines().skip_while(|line| !line.starts_with("    06 00")).take(2);
    let example = example.flat_map(str::split_whitespace).map(|byte| u8::from_str_radix(byte, 16));
    let example = example.collect::<Result<Vec<_>, _>>()?;
    let event = RawReader::new(&example[..], folder).next().ok_or("no event")??;
    assert_eq!((event.fault(), event.fragment(1200)), (None, &example[24..]));
    let mut written = Vec::new();
    write_frd_event(&mut written, event.stamp(), true, &[event.fragment(1200)])?;
    assert_eq!(written, example);

    let tcds = fs::read(folder.join("run302403_event112245_fed1024.bin"))?;
    let other = fs::read(folder.join("run392642_event228800262_fed1404.bin"))?;
    let mut file = Vec::new();
    write_frd_event(&mut file, event.stamp(), false, &[&other, &tcds])?;
    let event = RawReader::new(&file[..], folder).next().ok_or("no event")??;
    assert_eq!(Vec::from_iter(event.fragments()), [(1024, &tcds[..]), (1404, &other)]);
    let stamp = event.stamp();
    assert_eq!((stamp.run, stamp.lumi, stamp.number), (Some(302403), Some(6), Some(112245)));
    const SEPTEMBER_2017: std::ops::Range<u64> = 1_504_224_000..1_506_816_000;
    assert!(stamp.time.is_some_and(|time| SEPTEMBER_2017.contains(&(time >> 32))));
    Ok(())
}
