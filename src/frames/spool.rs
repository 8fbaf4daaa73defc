//! A volume that is summed tile by tile and may be larger than memory.

use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::{SpooledTempFile, spooled_tempfile};

use super::array::{Array, ArrayExt};
use super::index::{flat_index, lengths};
use crate::error::{At, Result};

/// It is in memory if it fits, and otherwise in a temporary file without a name.
pub struct Spool {
    shape: [usize; 3],
    values: SpooledTempFile,
}

impl Spool {
    /// Zeros, which may take this many bytes of `memory`.
    pub fn new(shape: [usize; 3], memory: usize) -> Result<Self> {
        let mut values = spooled_tempfile(memory);
        values.set_len(4 * shape.iter().product::<usize>() as u64).at(&std::env::temp_dir())?;
        Ok(Self { shape, values })
    }

    pub fn read(&mut self, region: &[Range<usize>]) -> Result<Array> {
        let mut part = Array::zeros(lengths(region));
        self.each_row(region, &mut part, |file, row| file.read_exact(row)).map(|()| part)
    }

    pub fn add(&mut self, region: &[Range<usize>], part: &Array) -> Result<()> {
        let mut sum = self.read(region)? + part;
        self.each_row(region, &mut sum, |file, row| file.write_all(row))
    }

    fn each_row(
        &mut self,
        region: &[Range<usize>],
        part: &mut Array,
        copy: impl Fn(&mut SpooledTempFile, &mut [u8]) -> std::io::Result<()>,
    ) -> Result<()> {
        let (height, width) = (region[1].len(), region[2].len());
        let mut rows = part.values_mut().chunks_mut(width).enumerate();
        let copied = rows.try_for_each(|(i, row)| {
            let start =
                flat_index(&[region[0].start + i / height, region[1].start + i % height, region[2].start], &self.shape);
            self.values.seek(SeekFrom::Start(4 * start as u64))?;
            copy(&mut self.values, bytemuck::cast_slice_mut(row))
        });
        copied.at(&std::env::temp_dir())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_add_up_in_memory_and_in_a_file() {
        for memory in [0, 1000] {
            let mut spool = Spool::new([2, 2, 3], memory).unwrap();
            spool.add(&[0..2, 1..2, 1..3], &Array::new(&[2, 1, 2], vec![1., 2., 3., 4.])).unwrap();
            spool.add(&[1..2, 0..2, 2..3], &Array::new(&[1, 2, 1], vec![10., 20.])).unwrap();
            assert_eq!(spool.read(&[0..2, 0..2, 1..3]).unwrap().into_values(), [0., 0., 1., 2., 0., 10., 3., 24.]);
        }
    }
}
