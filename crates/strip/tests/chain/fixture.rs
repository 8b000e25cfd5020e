//! A tracker of a few modules with every kind of defect, and pipelines for it.

use arrow_array::types::{Float32Type, UInt8Type, UInt16Type};
use arrow_array::{ArrayRef, BooleanArray, Float32Array, ListArray, RecordBatch};
use arrow_array::{UInt8Array, UInt16Array, UInt32Array};
use cessy_core::*;
use cessy_strip::Strip;
use cessy_strip::simulation::{FedSamples, Format};
pub use cessy_testing::config;
use cessy_testing::{Pipelines, batch, graph};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const FEDS: [u16; 2] = [50, 489];
pub const BAD_MODULE: u32 = 400;
/// FED, channel, det_id and pair.
pub type Cable = (u16, u8, u32, u8);
/// Module 100 spans both FEDs, and 200 lacks its middle pair.
pub const CABLES: [Cable; 9] = [
    (50, 0, 300, 1),
    (50, 1, 100, 2),
    (50, 11, 200, 0),
    (50, 12, 100, 0),
    (50, 40, BAD_MODULE, 0),
    (50, 95, 300, 0),
    (489, 5, 100, 1),
    (489, 6, 200, 2),
    (489, 90, 500, 0),
];

pub fn noise(det_id: u32, strip: u32) -> u16 {
    [44, 50, 37, 0, 60, 511, 55, 41, 50, 49, 30][(det_id + strip * strip / 3) as usize % 11]
}

pub fn gain(det_id: u32, strip: u32) -> f32 {
    [1.0, 0.8, 1.3, 0.1, 0.96][(det_id / 100 + strip / 128) as usize % 5]
}

pub fn inverse_thickness(det_id: u32) -> f32 {
    if det_id < 300 { 1.0 / 0.029 } else { 1.0 / 0.047 }
}

pub fn is_bad(det_id: u32, strip: i32) -> bool {
    let cabled =
        CABLES.iter().any(|&(_, _, id, pair)| id == det_id && i32::from(pair) == strip >> 8);
    cabled && matches!((strip % 256, det_id), (0, 100) | (255, _) | (9 | 14..=15 | 124..=126, _))
}

pub type Columns = Vec<(&'static str, ArrayRef)>;

pub fn columns() -> Columns {
    let strips = |&(_, _, id, pair): &Cable| (0..256).map(move |i| (id, 256 * u32::from(pair) + i));
    let rows = || CABLES.iter().map(strips);
    let noise = rows().map(|row| Some(row.map(|(id, strip)| Some(noise(id, strip)))));
    let gain = rows().map(|row| Some(row.step_by(128).map(|(id, strip)| Some(gain(id, strip)))));
    let bad = rows()
        .map(|row| Some(row.filter(|&(id, s)| is_bad(id, s as i32)).map(|(_, s)| Some(s as u8))));
    vec![
        ("fed", Arc::new(UInt16Array::from_iter_values(CABLES.map(|cable| cable.0)))),
        ("channel", Arc::new(UInt8Array::from_iter_values(CABLES.map(|cable| cable.1)))),
        ("det_id", Arc::new(UInt32Array::from_iter_values(CABLES.map(|cable| cable.2)))),
        ("apv_pair", Arc::new(UInt8Array::from_iter_values(CABLES.map(|cable| cable.3)))),
        (
            "inv_thickness",
            Arc::new(Float32Array::from_iter_values(CABLES.map(|c| inverse_thickness(c.2)))),
        ),
        ("noise", Arc::new(ListArray::from_iter_primitive::<UInt16Type, _, _>(noise))),
        ("gain", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(gain))),
        ("bad_strips", Arc::new(ListArray::from_iter_primitive::<UInt8Type, _, _>(bad))),
        (
            "module_bad",
            Arc::new(BooleanArray::from(CABLES.map(|cable| cable.2 == BAD_MODULE).to_vec())),
        ),
    ]
}

pub fn pipeline(file: Vec<u8>, settings: &[String], backend: Backend) -> Result<Pipeline> {
    let request = Request::default().tables(["strip_digis", "strip_clusters", "strip_errors"]);
    let files = [("strip_channels.parquet".into(), file)].into();
    cessy_testing::pipeline(&graph(&[&Strip], &[], settings)?, request, files, backend)
}

/// The three tables, which must be the same on every backend.
pub fn reconstruct(settings: &[String], events: &[RawEvent]) -> [RecordBatch; 3] {
    to_arrow(
        Pipelines::new(|backend| pipeline(to_parquet(columns()), settings, backend))
            .process(events),
    )
}

pub fn tables(pipeline: &Pipeline, events: &[RawEvent]) -> [RecordBatch; 3] {
    to_arrow(pipeline.process(batch(events)).unwrap())
}

fn to_arrow(output: Output) -> [RecordBatch; 3] {
    std::array::from_fn(|i| output.tables()[i].to_arrow())
}

pub fn values<T: arrow_buffer::ArrowNativeType>(table: &RecordBatch, column: &str) -> Vec<T> {
    table[column].to_data().buffer(0).to_vec()
}

/// Samples by det_id and strip.
pub type Samples = BTreeMap<(u32, u32), u16>;

/// Bunches of strips, often at the borders of APVs and channels and near bad strips.
pub fn samples() -> impl Strategy<Value = Samples> {
    let first = prop_oneof![select(&[0u32, 6, 118, 245][..]), 0..256u32];
    let sample = prop_oneof![4 => 0..25u16, 4 => 10..120u16, 1 => 250..260u16, 1 => 0..1024u16];
    let samples = prop_oneof![9 => vec(prop::option::weighted(0.85, sample), 1..24), 1 => vec(Just(Some(130)), 200..700)];
    vec((select(&CABLES[..]), first, samples), 0..25).prop_map(|bunches| {
        let bunch = |((_, _, det_id, pair), first, samples): (Cable, u32, Vec<Option<u16>>)| {
            let strips = (256 * u32::from(pair) + first..).zip(samples);
            strips.filter_map(move |(strip, sample)| Some(((det_id, strip), sample?)))
        };
        let cabled = |&((id, strip), _): &((u32, u32), u16)| {
            CABLES.iter().any(|c| c.2 == id && u32::from(c.3) == strip / 256)
        };
        bunches.into_iter().flat_map(bunch).filter(cabled).collect()
    })
}

pub fn buffers(samples: &Samples, format: Format) -> [Vec<u8>; 2] {
    FEDS.map(|fed| {
        let mut channels: FedSamples = [const { Vec::new() }; _];
        // Data on a channel without a cable must change nothing.
        channels[2] = vec![(7, 100)];
        for &(_, channel, det_id, pair) in CABLES.iter().filter(|cable| cable.0 == fed) {
            let first = 256 * u32::from(pair);
            let own = samples.range((det_id, first)..(det_id, first + 256));
            channels[usize::from(channel)] =
                own.map(|(&(_, strip), &sample)| (strip as u8, sample)).collect();
        }
        format.pack(fed, 1, &channels)
    })
}

pub fn event(buffers: &[Vec<u8>]) -> RawEvent {
    let mut event = RawEvent::default();
    FEDS.iter().zip(buffers).for_each(|(&fed, buffer)| assert!(event.insert(fed, buffer)));
    event
}
