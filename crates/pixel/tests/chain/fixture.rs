//! A small detector with some defects, and pipelines for it.

use crate::plain::{self, Plain, Reconstruction};
use cessy_core::*;
use cessy_pixel::physics::digi::{DataError, Digi};
use cessy_pixel::physics::hit::{PHI_BINS, phi_bin};
use cessy_pixel::physics::topology::{LAYER_STARTS, LAYERS, MODULES};
use cessy_pixel::simulation::Packer;
use cessy_pixel::{Hits, Pixel, PixelConditions};
pub use cessy_testing::{Files, cpu};
use cessy_testing::{Pipelines, batch, graph, ideal_files};
use std::sync::LazyLock;

/// Out of order, and reading discs, layer 1 and layer 2.
pub const FEDS: [u16; 3] = [1282, 1200, 1224];
/// Modules on those FEDs. 96 and 101 are mounted opposite ways; 101 has the defects.
pub const SOME_MODULES: [u16; 6] = [0, 3, 96, 101, 1184 + 23, 1184 + 30];
pub const BEAM_SPOT: [f32; 3] = [0.1, -0.05, 0.5];

pub fn put(files: &mut Files, name: &str, offset: usize, value: impl bytemuck::Pod) {
    let bytes = bytemuck::bytes_of(&value);
    files.get_mut(name).unwrap()[offset..][..bytes.len()].copy_from_slice(bytes);
}

pub static FILES: LazyLock<Files> = LazyLock::new(|| {
    let mut files = ideal_files(&Pixel);
    let feds = [FEDS.len() as u32].into_iter().chain(FEDS.map(u32::from));
    files.insert("fedIds.bin".into(), feds.flat_map(u32::to_le_bytes).collect());
    put(&mut files, "beamspot.bin", 0, BEAM_SPOT);
    for (col, code) in [(3, 255u8), (54, 254)] {
        put(&mut files, "gain.bin", plain::GAIN_CODES + 101 * 1664 + col * 4 + 1, code);
    }
    // Chips 8 and 9 of module 101.
    let slot = 24 * 384 + 22 * 8 + 1;
    put(&mut files, "cablingMap.bin", plain::BAD_CHIPS + slot, 1u8);
    put(&mut files, "cablingMap.bin", plain::SKIPPED_CHIPS + slot + 1, 1u8);
    files
});

pub fn pipeline(files: &Files, settings: &[&str], backend: Backend) -> Result<Pipeline> {
    let request = Request::default().product::<Hits>().product::<Table<Digi>>();
    let request = request.product::<Table<DataError>>().product::<PixelConditions>();
    cessy_testing::pipeline(&graph(&[&Pixel], &[], settings)?, request, files.clone(), backend)
}

pub static PIPELINES: LazyLock<Vec<Pipeline>> =
    LazyLock::new(|| Pipelines::new(|backend| pipeline(&FILES, &[], backend)).0);

pub static PACKER: LazyLock<Packer> = LazyLock::new(|| {
    Packer::new(process(&PIPELINES[0], &[RawEvent::default()]).product().unwrap())
});

pub fn process(pipeline: &Pipeline, events: &[RawEvent]) -> Output {
    pipeline.process(batch(events)).unwrap()
}

/// Reconstructs `events` as one batch, and checks the hit index on the way.
pub fn reconstruct(pipeline: &Pipeline, events: &[RawEvent]) -> Vec<Reconstruction> {
    let output = process(pipeline, events);
    let hits: &Hits = output.product().unwrap();
    let event = |event| {
        check_index(hits, event);
        Reconstruction {
            digis: output.rows(event).unwrap(),
            errors: output.rows(event).unwrap(),
            hits: hits.table.rows(event).collect(),
        }
    };
    (0..events.len()).map(event).collect()
}

fn check_index(hits: &Hits, event: usize) {
    let (rows, index) = (Vec::from_iter(hits.table.rows(event)), hits.index(event));
    let start = |module: usize| rows.partition_point(|hit| usize::from(hit.module) < module) as u32;
    (0..MODULES)
        .for_each(|module| assert_eq!(index.module(module), start(module)..start(module + 1)));
    for layer in 0..LAYERS {
        let range = start(LAYER_STARTS[layer] as usize)..start(LAYER_STARTS[layer + 1] as usize);
        assert_eq!(index.layer(layer), range);
        let mut sorted = Vec::from_iter(range.map(|hit| (phi_bin(rows[hit as usize].iphi), hit)));
        sorted.sort();
        let bins = (0..PHI_BINS)
            .flat_map(|bin| index.phi_bin(layer, bin).iter().map(move |&hit| (bin, hit)));
        assert_eq!(Vec::from_iter(bins), sorted);
    }
}

/// Checks that `pipelines` give exactly the plain implementation's result, and returns it.
pub fn check_on<'a>(
    pipelines: impl IntoIterator<Item = &'a Pipeline>,
    events: &[RawEvent],
) -> Vec<Reconstruction> {
    let expected = Vec::from_iter(events.iter().map(|event| Plain(&FILES).reconstruct(event)));
    for pipeline in pipelines {
        for (got, expected) in reconstruct(pipeline, events).iter().zip(&expected) {
            same(pipeline, &got.errors, &expected.errors);
            same(pipeline, &got.digis, &expected.digis);
            same(pipeline, &got.hits, &expected.hits);
        }
    }
    expected
}

pub fn check(events: &[RawEvent]) -> Vec<Reconstruction> {
    check_on(&*PIPELINES, events)
}

#[track_caller]
fn same<T: PartialEq + std::fmt::Debug>(pipeline: &Pipeline, got: &[T], expected: &[T]) {
    for row in 0..got.len().max(expected.len()) {
        assert_eq!(got.get(row), expected.get(row), "row {row} on {}", pipeline.backend());
    }
}
