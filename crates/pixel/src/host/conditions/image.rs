//! Reading files that are memory images of C structs.

use bytemuck::Pod;
use cessy_core::{ConditionsFile, Result, ensure};

/// No length or calibration constant comes near this, and below it no formula overflows.
const LARGEST_VALUE: f32 = 1e6;

/// A place in a file.
pub(super) struct Image<'a> {
    file: &'a ConditionsFile,
    offset: usize,
}

impl<'a> Image<'a> {
    pub fn new(file: &'a ConditionsFile) -> Self {
        Self { file, offset: 0 }
    }

    pub fn bytes(&mut self, len: usize, what: &str) -> Result<&'a [u8]> {
        let (size, end) = (self.file.bytes.len(), self.offset + len);
        let bytes = self.file.bytes.get(self.offset..end).ok_or_else(|| {
            self.file.error(format!(
                "too short: it has {size} bytes, but {what} would end at byte {end}"
            ))
        })?;
        self.offset = end;
        Ok(bytes)
    }

    pub fn value<T: Pod>(&mut self, what: &str) -> Result<T> {
        self.bytes(size_of::<T>(), what).map(bytemuck::pod_read_unaligned)
    }

    pub fn values<T: Pod>(&mut self, count: usize, what: &str) -> Result<Vec<T>> {
        let bytes = self.bytes(count * size_of::<T>(), what)?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    /// With no magic number or version, bytes left over are the only sign of another layout.
    pub fn finish(self) -> Result<()> {
        let (size, end) = (self.file.bytes.len(), self.offset);
        ensure!(
            self.file,
            size == end,
            "too long: it has {size} bytes, but its contents end at byte {end}"
        );
        Ok(())
    }
}

/// Whether all the `f32` that `values` consists of are finite and of a sane size.
pub(super) fn plausible(values: &impl Pod) -> bool {
    let floats: &[f32] = bytemuck::cast_slice(bytemuck::bytes_of(values));
    floats.iter().all(|value| value.abs() <= LARGEST_VALUE)
}
