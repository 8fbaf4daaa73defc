//! Numbers stored one after another, in memory or in a file.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use half::f16;

use crate::error::{Error, Result, require};
use crate::frames::{Depth, Layout, Source, check_values, coordinates, describe};

/// The most bytes that one compressed file may unpack to in memory.
pub const LARGEST_UNPACKED: u64 = 1 << 32;

/// The kind of the floats of IBM's mainframes, which SEG-Y still has.
pub const IBM: char = 'x';

/// How one number is stored.
#[derive(Clone, Copy)]
pub struct Number {
    /// NumPy's letter: `u`, `i`, `f` or `b`; or [`IBM`].
    pub kind: char,
    pub bytes: usize,
    pub big_endian: bool,
}

impl Number {
    /// In this machine's byte order.
    pub fn native(kind: char, bytes: usize) -> Self {
        Self { kind, bytes, big_endian: cfg!(target_endian = "big") }
    }

    pub fn depth(self) -> Depth {
        Depth::of(self.kind, self.bytes)
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Vec<f32>> {
        macro_rules! all {
            ($type:ty, $convert:expr) => {{
                let numbers = bytes.as_chunks().0.iter();
                if self.big_endian {
                    numbers.map(|&bytes| $convert(<$type>::from_be_bytes(bytes))).collect()
                } else {
                    numbers.map(|&bytes| $convert(<$type>::from_le_bytes(bytes))).collect()
                }
            }};
        }
        Ok(match (self.kind, self.bytes) {
            ('u' | 'b', 1) => all!(u8, f32::from),
            ('u', 2) => all!(u16, f32::from),
            ('u', 4) => all!(u32, |number| number as f32),
            ('u', 8) => all!(u64, |number| number as f32),
            ('i', 1) => all!(i8, f32::from),
            ('i', 2) => all!(i16, f32::from),
            ('i', 3) => {
                let top =
                    |[a, b, c]: [u8; 3]| i32::from_be_bytes(if self.big_endian { [a, b, c, 0] } else { [c, b, a, 0] });
                bytes.as_chunks().0.iter().map(|&bytes| (top(bytes) >> 8) as f32).collect()
            }
            ('i', 4) => all!(i32, |number| number as f32),
            ('i', 8) => all!(i64, |number| number as f32),
            ('f', 2) => all!(f16, f16::to_f32),
            ('f', 4) => all!(f32, f32::from),
            ('f', 8) => all!(f64, |number| number as f32),
            (IBM, 4) => all!(u32, from_ibm),
            (kind, bytes) => {
                return Err(Error::Data(format!(
                    "its values, of type {kind}{bytes}, are not real numbers; save them as float32"
                )));
            }
        })
    }
}

/// A sign, a power of 16 in 7 bits with 64 for none, and a fraction in 24 bits.
fn from_ibm(bits: u32) -> f32 {
    let size = f64::from(bits & 0xFF_FFFF) * libm::exp2(f64::from(4 * (bits >> 24 & 0x7F)) - 280.0);
    (if bits >> 31 == 1 { -size } else { size }) as f32
}

/// The nearest of those. They have no NaN, which becomes 0.
pub fn to_ibm(value: f32) -> u32 {
    if !value.is_normal() {
        return 0;
    }
    let power = (libm::frexpf(value).1 + 3).div_euclid(4);
    let fraction = (f64::from(value.abs()) * libm::exp2(f64::from(24 - 4 * power))).round() as u32;
    u32::from(value < 0.0) << 31 | ((power + 64) as u32) << 24 | fraction
}

/// A file, or a cursor over memory. Files are read and not mapped, since a map counts against the
/// limits that clusters set on a job's memory.
pub trait Bytes: Read + Seek + Send + 'static {}

impl<T: Read + Seek + Send + 'static> Bytes for T {}

pub struct Raw {
    layout: Layout,
    number: Number,
    bytes: Mutex<Box<dyn Bytes>>,
    offset: u64,
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::Data(format!("it could not be read ({cause})"))
}

impl Raw {
    /// The array that begins at `offset`, if the bytes hold all of it.
    pub fn new(layout: Layout, number: Number, mut bytes: impl Bytes, offset: u64) -> Result<Self> {
        number.decode(&[])?;
        let needed = layout.shape.iter().try_fold(number.bytes, |size, &length| size.checked_mul(length));
        let held = bytes.seek(SeekFrom::End(0)).map_err(unreadable)?.saturating_sub(offset);
        require!(
            needed.is_some_and(|needed| needed as u64 <= held),
            "its header promises {} values, but only {held} bytes follow; it is cut short or damaged, so copy or save it again",
            describe(&layout.shape)
        );
        Ok(Self {
            layout: Layout { depth: number.depth(), ..layout },
            number,
            bytes: Mutex::new(Box::new(bytes)),
            offset,
        })
    }
}

impl Source for Raw {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        /// The values that are decoded while their bytes are still in a core's cache.
        const BLOCK: usize = 1 << 15;
        let (size, mut values) = (self.number.bytes, Vec::with_capacity(range.len()));
        let mut block = vec![0; range.len().min(BLOCK) * size];
        for first in range.clone().step_by(BLOCK) {
            let block = &mut block[..(range.end - first).min(BLOCK) * size];
            let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
            bytes.seek(SeekFrom::Start(self.offset + (first * size) as u64)).map_err(unreadable)?;
            bytes.read_exact(block).map_err(unreadable)?;
            drop(bytes);
            values.extend(self.number.decode(block)?);
        }
        Ok(values)
    }
}

/// An array of any real type in memory, as NumPy holds one in C order.
pub struct Buffer<'a> {
    layout: Layout,
    number: Number,
    bytes: &'a [u8],
}

impl<'a> Buffer<'a> {
    /// `kind` is NumPy's letter for the type.
    ///
    /// # Errors
    /// If that is no real type, or the `bytes` do not fill the `shape`.
    pub fn new(bytes: &'a [u8], shape: &[usize], kind: char, big_endian: bool) -> Result<Self> {
        let layout = Layout::new(shape);
        layout.check()?;
        require!(
            bytes.len().is_multiple_of(layout.size()),
            "{} bytes are no array of {}",
            bytes.len(),
            describe(shape)
        );
        let number = Number { kind, bytes: bytes.len() / layout.size(), big_endian };
        number.decode(&[]).map(|_| Self { layout: Layout { depth: number.depth(), ..layout }, number, bytes })
    }
}

impl Source for Buffer<'_> {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let values = self.number.decode(&self.bytes[range.start * self.number.bytes..range.end * self.number.bytes])?;
        check_values(&values, |index| coordinates(range.start + index, &self.layout.shape)).map(|()| values)
    }
}

/// Values as they are stored at this depth, rounded and clipped, in this machine's byte order.
pub fn encode(values: &[f32], depth: Depth, bytes: &mut Vec<u8>) {
    match depth {
        Depth::U8 => bytes.extend(values.iter().map(|value| (value + 0.5) as u8)),
        Depth::U16 => bytes.extend(values.iter().flat_map(|value| ((value + 0.5) as u16).to_ne_bytes())),
        Depth::I16 => bytes.extend(values.iter().flat_map(|value| (value.round() as i16).to_ne_bytes())),
        Depth::Float => bytes.extend_from_slice(bytemuck::cast_slice(values)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ibm_floats_are_those_of_the_standard() {
        for (bits, value) in
            [(0xC276_A000, -118.625), (0x4110_0000, 1.0), (0x4080_0000, 0.5), (0x3F10_0000, 0.003_906_25), (0, 0.0)]
        {
            assert_eq!((from_ibm(bits), to_ibm(value)), (value, bits));
        }
        assert_eq!(from_ibm(to_ibm(1.0f32.next_down())), 1.0f32.next_down());
    }
}
