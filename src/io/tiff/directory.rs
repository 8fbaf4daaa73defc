//! What the `tiff` crate hides. It keeps one of two tags of a kind, refuses palette pages, inverts those whose white is zero,
//! and drops a fourth sample that is not alpha. So entries are found here, and it is shown such pages labelled as grey.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read, Result, Seek, SeekFrom};

use tiff::tags::Tag;

const GREY: u8 = 1;
const BIG_TIFF: u64 = 43;

/// A file, with some of its bytes read as [`GREY`].
pub struct Relabelled {
    file: BufReader<File>,
    big_endian: bool,
    /// The bytes of an offset.
    word: usize,
    labels: BTreeSet<u64>,
}

impl Relabelled {
    pub fn new(file: File) -> Result<Self> {
        let mut own = Self { file: BufReader::new(file), big_endian: false, word: 4, labels: BTreeSet::new() };
        own.big_endian = own.number(1)? == u64::from(b'M');
        own.file.seek_relative(1)?;
        own.word = if own.number(2)? == BIG_TIFF { 8 } else { 4 };
        own.file.rewind().map(|()| own)
    }

    /// Labels the page whose directory begins at `start` as grey.
    pub fn relabel(&mut self, start: u64) -> Result<()> {
        for (_, value) in self.entries(start, Tag::PhotometricInterpretation)? {
            self.labels.insert(value + u64::from(self.big_endian));
        }
        Ok(())
    }

    /// The texts with this `tag` in the directory that begins at `start`. Micro-Manager writes two descriptions.
    pub fn texts(&mut self, start: u64, tag: Tag) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        for (length, value) in self.entries(start, tag)?.into_iter().take(2) {
            self.file.seek(SeekFrom::Start(value))?;
            if length > self.word as u64 {
                let offset = self.number(self.word)?;
                self.file.seek(SeekFrom::Start(offset))?;
            }
            let mut bytes = Vec::new();
            self.file.by_ref().take(length).read_to_end(&mut bytes)?;
            texts.push(String::from_utf8_lossy(&bytes).split('\0').next().unwrap_or_default().trim().to_owned());
        }
        Ok(texts)
    }

    /// The count of each entry with this `tag`, and where its value or its offset lies.
    fn entries(&mut self, start: u64, tag: Tag) -> Result<Vec<(u64, u64)>> {
        self.file.seek(SeekFrom::Start(start))?;
        let mut found = Vec::new();
        for _ in 0..self.number(if self.word == 8 { 8 } else { 2 })? {
            let (code, _kind, count) = (self.number(2)?, self.number(2)?, self.number(self.word)?);
            if code == u64::from(tag.to_u16()) {
                found.push((count, self.file.stream_position()?));
            }
            self.file.seek_relative(self.word as i64)?;
        }
        Ok(found)
    }

    /// The next so many bytes as a number.
    fn number(&mut self, length: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact(&mut bytes[..length])?;
        Ok(if self.big_endian { u64::from_be_bytes(bytes) >> (64 - 8 * length) } else { u64::from_le_bytes(bytes) })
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
