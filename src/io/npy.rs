//! NumPy's `.npy` and `.npz`.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order};

use super::dataset::choose;
use super::encoder::{Encoder, Written};
use super::raw::{Bytes, LARGEST_UNPACKED, Number, Raw};
use crate::error::{At, Error, Result, require};
use crate::frames::{Array, ArrayExt, Layout, Notes, Signal, Source};

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    parse(File::open(path).at(path)?, path, Notes::default())
}

/// Opens the array of an archive that is `wanted`, or else the main one.
pub fn open_archive(path: &Path, wanted: Option<&str>) -> Result<Box<dyn Source>> {
    let mut archive = zip::ZipArchive::new(File::open(path).at(path)?)
        .map_err(|cause| Error::Data(format!("not a NumPy archive, or a damaged one ({cause})")))?;
    let length = archive.len();
    let array = |index| {
        let entry = archive.by_index(index).at(path)?;
        Ok((String::from_utf8_lossy(entry.name_raw()).trim_end_matches(".npy").to_owned(), entry.size()))
    };
    let arrays = (0..length).map(array).collect::<Result<Vec<_>>>()?;
    let chosen = choose(&arrays, wanted)?;
    let (name, size) = arrays[chosen].clone();
    require!(
        size <= LARGEST_UNPACKED,
        "it unpacks to more than {LARGEST_UNPACKED} bytes; save it as .npy, which is read in parts"
    );
    let mut bytes = Vec::new();
    archive.by_index(chosen).at(path)?.take(size).read_to_end(&mut bytes).at(path)?;
    parse(Cursor::new(bytes), path, Notes { dataset: (length > 1).then_some(name), ..Notes::default() })
}

fn parse(mut bytes: impl Bytes, path: &Path, notes: Notes) -> Result<Box<dyn Source>> {
    let header = NpyHeader::from_reader(&mut bytes)
        .map_err(|cause| Error::Data(format!("not a NumPy array, or a damaged one ({cause})")))?;
    let offset = bytes.stream_position().at(path)?;
    let DType::Plain(stored) = header.dtype() else {
        return Err(Error::Data("it holds records; save one field of them".into()));
    };
    let kind = stored.type_char().to_str().chars().next().unwrap_or_default();
    let number =
        Number { kind, bytes: stored.size_field() as usize, big_endian: stored.endianness() == Endianness::Big };
    let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
    let raw = Raw::new(Layout { notes, ..Layout::new(&shape) }, number, bytes, offset)?;
    if header.order() == Order::C || shape.len() < 2 || shape.contains(&0) {
        return Ok(Box::new(raw));
    }
    let (backwards, order): (Vec<usize>, Vec<usize>) = shape.iter().copied().zip(0..shape.len()).rev().unzip();
    let array = Array::new(&backwards, raw.read(0..raw.layout().size())?).permuted(&order);
    Ok(Box::new(Signal::new(array, raw.layout())))
}

/// Writes float32.
pub struct Writer(File);

impl Writer {
    pub fn new(mut file: File, layout: &Layout) -> std::io::Result<Self> {
        let order = if cfg!(target_endian = "big") { '>' } else { '<' };
        let shape: String = layout.shape.iter().map(|length| format!("{length}, ")).collect();
        let text = format!("{{'descr': '{order}f4', 'fortran_order': False, 'shape': ({shape})}}");
        // The values begin on a multiple of 64 bytes, after 10 of preamble and a newline.
        let width = (text.len() + 11).next_multiple_of(64) - 11;
        file.write_all(
            &[
                b"\x93NUMPY\x01\x00".as_slice(),
                &(width as u16 + 1).to_le_bytes(),
                format!("{text:width$}\n").as_bytes(),
            ]
            .concat(),
        )?;
        Ok(Self(file))
    }
}

impl Encoder for Writer {
    fn write(&mut self, values: &[f32]) -> Written {
        Ok(self.0.write_all(bytemuck::cast_slice(values))?)
    }
}
