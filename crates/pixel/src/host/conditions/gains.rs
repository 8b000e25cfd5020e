//! `gain.bin`: a gain and a pedestal for each half of each column.

use super::image::{Image, plausible};
use crate::physics::charge::{Calibration, Line};
use crate::physics::topology::{Axis, CHIP_ROWS, Cols, MODULES};
use bytemuck::{Pod, Zeroable};
use cessy_core::{ConditionsFile, Result, ensure};

pub const FILE: &str = "gain.bin";

/// Pairs of codes per module.
pub const CODES: usize = 2 * Cols::PIXELS as usize;
const MODULE_BYTES: u32 = 2 * CODES as u32;
const FILE_MODULES: usize = 2000;
/// The file starts with a pointer from the process that wrote it.
const UNUSED: usize = 8;

/// Where a module's codes are.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Span {
    first_byte: u32,
    end_byte: u32,
    cols: i32,
}

/// What the codes mean.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scale {
    pub min_pedestal: f32,
    pub max_pedestal: f32,
    pub min_gain: f32,
    pub max_gain: f32,
    pub pedestal_step: f32,
    pub gain_step: f32,
    pub rows_per_block: u32,
    pub bins: u32,
    pub dead_code: u32,
    pub noisy_code: u32,
}

impl Scale {
    pub fn calibration(&self, layer_1: Line, elsewhere: Line) -> Calibration {
        Calibration {
            gain: Line { slope: self.gain_step, offset: self.min_gain },
            pedestal: Line { slope: self.pedestal_step, offset: self.min_pedestal },
            unusable_codes: [self.dead_code as i32, self.noisy_code as i32],
            layer_1,
            elsewhere,
        }
    }
}

pub struct Gains {
    pub scale: Scale,
    /// The gain code in the low byte and the pedestal code in the high one.
    pub codes: Vec<u16>,
}

pub fn parse(file: &ConditionsFile) -> Result<Gains> {
    let mut image = Image::new(file);
    image.bytes(UNUSED, "the header")?;
    let spans: Vec<Span> = image.values(FILE_MODULES, "the table of modules")?;
    let scale: Scale = image.value("the scale")?;
    let size: u32 = image.value("the size of the codes")?;
    let bytes = image.bytes(size as usize, "the codes")?;
    image.finish()?;

    let Scale { min_pedestal, max_pedestal, min_gain, max_gain, pedestal_step, gain_step, .. } =
        scale;
    let bins = scale.bins;
    for (what, [min, max, step]) in [
        ("gains", [min_gain, max_gain, gain_step]),
        ("pedestals", [min_pedestal, max_pedestal, pedestal_step]),
    ] {
        // The maximum decides the charge conversion, so it must be the one that the codes reach.
        let spanned = (step * bins as f32 / (max - min) - 1.0).abs() < 0.02;
        let sane = plausible(&[min, max, step]) && min < max && spanned;
        ensure!(file, sane, "{what} cannot run from {min} to {max} in {bins} steps of {step}");
    }
    let marks = [scale.dead_code, scale.noisy_code];
    ensure!(
        file,
        marks.iter().all(|&code| code < 256),
        "the dead and noisy codes {marks:?} are not bytes"
    );
    let rows = scale.rows_per_block;
    ensure!(file, rows == CHIP_ROWS as u32, "it has {rows} rows per block, not {CHIP_ROWS}");

    let mut codes = vec![0; MODULES * CODES];
    for (module, (span, codes)) in spans.iter().zip(codes.as_chunks_mut::<CODES>().0).enumerate() {
        let Span { first_byte: first, end_byte: end, cols } = *span;
        let whole = cols == Cols::PIXELS && end.checked_sub(first) == Some(MODULE_BYTES);
        ensure!(
            file,
            whole,
            "module {module} has {cols} columns in bytes {first}..{end}, not {} in {MODULE_BYTES} bytes",
            Cols::PIXELS
        );
        ensure!(file, end <= size, "the codes of module {module} end at byte {end} of {size}");
        bytemuck::cast_slice_mut(codes).copy_from_slice(&bytes[first as usize..end as usize]);
    }
    Ok(Gains { scale, codes })
}

impl Gains {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut spans = vec![Span::zeroed(); FILE_MODULES];
        for (module, span) in (0..).zip(&mut spans[..MODULES]) {
            let first_byte = module * MODULE_BYTES;
            *span = Span { first_byte, end_byte: first_byte + MODULE_BYTES, cols: Cols::PIXELS };
        }
        let codes: &[u8] = bytemuck::cast_slice(&self.codes);
        let (scale, size) = (bytemuck::bytes_of(&self.scale), (codes.len() as u32).to_le_bytes());
        [&[0; UNUSED], bytemuck::cast_slice(&spans), scale, &size, codes].concat()
    }
}
