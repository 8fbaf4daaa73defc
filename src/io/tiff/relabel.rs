//! The `tiff` crate refuses palette pages, though their indices decode like any grey page. So it is
//! shown a file in which those pages are labelled grey.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read, Result, Seek, SeekFrom};

use tiff::tags::{ByteOrder, Tag};

const GREY: u8 = 1;

/// A file, with some of its bytes read as [`GREY`].
pub struct Relabelled {
    file: BufReader<File>,
    labels: BTreeSet<u64>,
}

impl Relabelled {
    pub fn new(file: File) -> Self {
        Self { file: BufReader::new(file), labels: BTreeSet::new() }
    }

    /// Labels the page whose directory begins at `start` as grey.
    pub fn relabel(&mut self, start: u64, order: ByteOrder) -> Result<()> {
        let big_endian = order == ByteOrder::BigEndian;
        let mut short_at = |position: u64| {
            let mut bytes = [0; 2];
            self.file.seek(SeekFrom::Start(position))?;
            self.file.read_exact(&mut bytes)?;
            Result::Ok(if big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) })
        };
        // The lengths of a directory's count, of an entry, and of what precedes its value; BigTIFF's first.
        let (count, entry, value) = if short_at(2)? == 43 { (8, 20, 12) } else { (2, 12, 8) };
        let mut position = start + count;
        while short_at(position)? != Tag::PhotometricInterpretation.to_u16() {
            position += entry;
        }
        self.labels.insert(position + value + u64::from(big_endian));
        Ok(())
    }
}

impl Read for Relabelled {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let length = self.file.read(buffer)?;
        if !self.labels.is_empty() {
            let start = self.file.stream_position()? - length as u64;
            for label in self.labels.range(start..start + length as u64) {
                buffer[(label - start) as usize] = GREY;
            }
        }
        Ok(length)
    }
}

impl Seek for Relabelled {
    fn seek(&mut self, position: SeekFrom) -> Result<u64> {
        self.file.seek(position)
    }
}
