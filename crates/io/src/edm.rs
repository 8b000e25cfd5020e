//! Raw data as CMSSW's ROOT files hold it: the bytes of one entry of a branch, once decompressed.
//!
//! ROOT's numbers are big endian. An object starts with a `u32` count of its further bytes and a `u16`
//! version of its class.

use crate::write_frd_event;
use bytes::Buf;
use cessy_core::{RawEvent, Stamp, TCDS_FED, fed};

const HAS_BYTE_COUNT: u32 = 1 << 30;
/// A vector of version 9 that stores its elements member by member.
const MEMBER_WISE_VECTOR: u16 = 0x4009;

/// Why an entry cannot be converted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum EdmFault {
    #[error("{class} has the class version {found}, and only {known} is known")]
    Version { class: &'static str, found: u16, known: u16 },
    #[error("its entry is damaged")]
    Damaged,
    #[error("it is beyond the limit of {} MiB", RawEvent::MAX_BYTES >> 20)]
    TooLarge,
    #[error("its number {0} does not fit an FRD header, and it has no TCDS fragment to carry it")]
    Number(u64),
}

impl From<bytes::TryGetError> for EdmFault {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Damaged
    }
}

fn take<'a>(rest: &mut &'a [u8], len: u32) -> Result<&'a [u8], EdmFault> {
    rest.split_off(..len as usize).ok_or(EdmFault::Damaged)
}

fn version(rest: &mut &[u8], class: &'static str, known: u16) -> Result<(), EdmFault> {
    let found = rest.try_get_u16()?;
    if found == known { Ok(()) } else { Err(EdmFault::Version { class, found, known }) }
}

/// The members of the next object.
fn object<'a>(rest: &mut &'a [u8], class: &'static str, known: u16) -> Result<&'a [u8], EdmFault> {
    let len = rest.try_get_u32()? ^ HAS_BYTE_COUNT;
    let mut members = take(rest, len)?;
    version(&mut members, class, known).map(|()| members)
}

fn fragments(mut entry: &[u8]) -> Result<Vec<(u32, &[u8])>, EdmFault> {
    let mut collection = object(&mut entry, "FEDRawDataCollection", 11)?;
    object(&mut collection, "edm::DoNotRecordParents", 10)?;
    let mut vector = object(&mut collection, "vector<FEDRawData>", MEMBER_WISE_VECTOR)?;
    version(&mut vector, "FEDRawData", 10)?;
    let slots = vector.try_get_u32()?;
    let mut data = if slots == 0 { &[] } else { object(&mut vector, "vector<unsigned char>", 9)? };
    let mut fragments = Vec::new();
    for slot in 0..slots {
        match data.try_get_u32()? {
            0 => {}
            len => fragments.push((slot, take(&mut data, len)?)),
        }
    }
    if data.is_empty() { Ok(fragments) } else { Err(EdmFault::Damaged) }
}

/// The event's identity, and whether it is simulated.
fn identity(mut entry: &[u8]) -> Result<(Stamp, bool), EdmFault> {
    object(&mut entry, "edm::Hash", 11)?;
    let mut id = object(&mut entry, "edm::EventID", 12)?;
    let (run, lumi, number) = (id.try_get_u32()?, id.try_get_u32()?, id.try_get_u64()?);
    object(&mut entry, "string", 9)?;
    object(&mut entry, "edm::Timestamp", 10)?;
    let (_unused_lumi, is_real_data) = (entry.try_get_u32()?, entry.try_get_u8()?);
    Ok((
        Stamp { run: Some(run), lumi: Some(lumi), number: Some(number), time: None },
        is_real_data == 0,
    ))
}

fn is_framed(slot: u32, bytes: &[u8]) -> bool {
    let ([first, .., last], []) = bytes.as_chunks() else { return false };
    let (header, trailer) =
        (fed::Header(u64::from_le_bytes(*first)), fed::Trailer(u64::from_le_bytes(*last)));
    header.has_marker()
        && u32::from(header.fed()) == slot
        && trailer.has_marker()
        && 8 * trailer.length() == bytes.len()
}

/// The FRD event for an entry of a `FEDRawDataCollection` branch and that of `EventAuxiliary`. Fragments
/// are copied as they are. The flag says whether each has the header and trailer by which FRD finds it.
pub fn edm_to_frd(collection: &[u8], auxiliary: &[u8]) -> Result<(Vec<u8>, bool), EdmFault> {
    let (fragments, (stamp, is_simulated)) = (fragments(collection)?, identity(auxiliary)?);
    if fragments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > RawEvent::MAX_BYTES {
        return Err(EdmFault::TooLarge);
    }
    let has_tcds = fragments.iter().any(|&(slot, _)| slot == TCDS_FED.into());
    if let Some(number) = stamp.number.filter(|&number| number > u32::MAX.into() && !has_tcds) {
        return Err(EdmFault::Number(number));
    }
    let payload = Vec::from_iter(fragments.iter().map(|&(_, bytes)| bytes));
    let mut event = Vec::with_capacity(collection.len());
    write_frd_event(&mut event, stamp, is_simulated, &payload).expect("it fits, and is in memory");
    Ok((event, fragments.iter().all(|&(slot, bytes)| is_framed(slot, bytes))))
}
