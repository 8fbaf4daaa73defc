//! The numbers that one TIFF file stores, a page at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, Tag};
use tiff::{ColorType, TiffError, TiffResult};

use super::directory::Relabelled;
use super::tags::{BLACK_IS_ZERO, PALETTE, RGB, Reader, Tags, short};
use crate::error::{At, Error, Result, require};
use crate::io::raw::{LARGEST_UNPACKED, Number};

/// The tag with which one page is a whole volume.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

/// How a page is stored.
#[derive(Clone, Copy, PartialEq)]
pub struct Page {
    /// Height, width and samples.
    pub shape: [usize; 3],
    pub kind: char,
    pub bits: usize,
    /// Whether each sample has a plane of its own.
    pub planar: bool,
    pub thumbnail: bool,
}

pub struct Pages {
    pub tags: Tags,
    /// Of each directory.
    pub pages: Vec<Page>,
    /// Whether a planar page is read plane after plane, and not pixel after pixel.
    pub planes_apart: bool,
    /// Where the first page begins, if the others follow it and have no directories.
    run_from: Option<u64>,
    /// With the page last decoded, since a large picture is read in many bands.
    reader: Mutex<(Reader, Option<usize>, DecodingResult)>,
}

fn damaged(cause: impl Into<TiffError>) -> Error {
    Error::Data(match cause.into() {
        TiffError::UnsupportedError(cause) => {
            format!("this kind of TIFF is not read ({cause}); save it again uncompressed, as grey or RGB")
        }
        cause => format!("not a TIFF file, or one that is damaged or cut short ({cause})"),
    })
}

impl Pages {
    pub fn open(path: &Path) -> Result<Self> {
        let mut limits = Limits::default();
        (limits.decoding_buffer_size, limits.intermediate_buffer_size, limits.ifd_value_size) =
            (LARGEST_UNPACKED as usize, LARGEST_UNPACKED as usize, 1 << 28);
        let file = Relabelled::new(File::open(path).at(path)?).map_err(damaged)?;
        let mut reader = Decoder::new(file).map_err(damaged)?.with_limits(limits);
        let (tags, mut pages) = (Tags::read(&mut reader).map_err(damaged)?, vec![Page::of(&mut reader, 0)?]);
        while reader.more_images() {
            reader.next_image().map_err(damaged)?;
            pages.push(Page::of(&mut reader, pages.len())?);
        }
        let reader = Mutex::new((reader, None, DecodingResult::U8(Vec::new())));
        Ok(Self { tags, pages, planes_apart: false, run_from: None, reader })
    }

    /// ImageJ and tifffile may give a stack one directory, and lay all its pages out after the first. This takes a
    /// file of one directory to hold `count` pages.
    pub fn expect(&mut self, count: usize) -> Result<()> {
        let ([page], 2..) = (&self.pages[..], count) else { return Ok(()) };
        let reader = &mut self.reader.get_mut().unwrap_or_else(PoisonError::into_inner).0;
        let length = reader.inner().seek(SeekFrom::End(0)).map_err(damaged)?;
        let held = self.tags.plain_from.map_or(1, |start| length.saturating_sub(start) / page.bytes() as u64);
        require!(
            count as u64 <= held,
            "its description promises {count} pages, but it holds {held}; it is cut short, so copy or save it again"
        );
        (self.pages, self.run_from) = (vec![*page; count], self.tags.plain_from);
        Ok(())
    }

    /// The numbers of the pages that are no thumbnails, or else of the first.
    pub fn pictures(&self) -> Vec<usize> {
        let full: Vec<usize> = (0..self.pages.len()).filter(|&index| !self.pages[index].thumbnail).collect();
        if full.is_empty() { vec![0] } else { full }
    }

    /// The values in `range` of one page, the right way up.
    pub fn read(&self, index: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let mut guard = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let ((reader, held, decoded), page) = (&mut *guard, self.pages[index]);
        if held.take() != Some(index) {
            match self.run_from {
                Some(start) => page.copy(reader, start + (index * page.bytes()) as u64, decoded),
                None => reader.seek_to_image(index).and_then(|()| page.decode(reader, decoded)),
            }
            .map_err(damaged)?;
            require!(decoded.as_buffer(0).byte_len() >= page.bytes(), "page {} is damaged", index + 1);
            if page.bits < 8 || (page.planar && !self.planes_apart) || self.tags.orientation != 1 {
                *decoded = DecodingResult::U8(self.in_order(page, decoded.as_buffer(0).as_bytes()));
            }
        }
        *held = Some(index);
        let mut number = page.number();
        if self.run_from.is_some() {
            number.big_endian = reader.byte_order() == ByteOrder::BigEndian;
        }
        number.decode(&decoded.as_buffer(0).as_bytes()[range.start * number.bytes..range.end * number.bytes])
    }

    /// A page's `stored` samples in whole bytes, in the order in which they are read.
    fn in_order(&self, page: Page, stored: &[u8]) -> Vec<u8> {
        let (Page { shape: [height, width, samples], bits, planar, .. }, bytes) = (page, page.number().bytes);
        let (sideways, code) = (self.tags.is_sideways(), self.tags.orientation);
        let (last_row_first, last_column_first) = (matches!(code, 3 | 4 | 6 | 7), matches!(code, 2 | 3 | 7 | 8));
        let mut ordered = vec![0; height * width * samples * bytes];
        for (row, column) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column))) {
            let y = if last_row_first { height - 1 - row } else { row };
            let x = if last_column_first { width - 1 - column } else { column };
            let (from, to) = (row * width + column, if sideways { x * height + y } else { y * width + x });
            for sample in 0..samples {
                let place = |pixel, apart| {
                    bytes * if apart { sample * height * width + pixel } else { pixel * samples + sample }
                };
                let target = &mut ordered[place(to, self.planes_apart)..][..bytes];
                if bits < 8 {
                    let bit = row * (width * bits).next_multiple_of(8) + column * bits;
                    target[0] = stored[bit / 8] << (bit % 8) >> (8 - bits);
                } else {
                    target.copy_from_slice(&stored[place(from, planar)..][..bytes]);
                }
            }
        }
        ordered
    }
}

impl Page {
    /// Of the reader's page, which has this `index`.
    fn of(reader: &mut Reader, index: usize) -> Result<Self> {
        let (photometric, samples) =
            (short(reader, Tag::PhotometricInterpretation, BLACK_IS_ZERO), short(reader, Tag::SamplesPerPixel, 1));
        if photometric <= PALETTE && photometric != BLACK_IS_ZERO && (photometric, samples) != (RGB, 3) {
            let start = reader.ifd_pointer().map_or(0, |pointer| pointer.0);
            reader.inner().relabel(start).map_err(damaged)?;
            reader.seek_to_image(index).map_err(damaged)?;
        }
        let ((width, height), colour) = (reader.dimensions().map_err(damaged)?, reader.colortype().map_err(damaged)?);
        let known = matches!(colour, ColorType::Gray(_) | ColorType::RGB(_) | ColorType::Multiband { .. });
        let (samples, bits) = (usize::from(colour.num_samples()), usize::from(colour.bit_depth()));
        require!(
            known && matches!((bits, samples), (8 | 16 | 32 | 64, _) | (1 | 2 | 4, 1)),
            "its pixels are {colour:?}; save it again as 8-bit or 16-bit grey or RGB"
        );
        require!(short(reader, IMAGE_DEPTH, 1) == 1, "its pages are volumes; save it again with a page for each slice");
        let bytes = u128::from(width) * u128::from(height) * (samples * bits.div_ceil(8)) as u128;
        require!(
            bytes <= LARGEST_UNPACKED.into(),
            "a page of {height}×{width} is over the limit of {LARGEST_UNPACKED} bytes"
        );
        Ok(Self {
            shape: [height as usize, width as usize, samples],
            kind: ['u', 'u', 'i', 'f'].get(usize::from(short(reader, Tag::SampleFormat, 1))).copied().unwrap_or('u'),
            bits,
            planar: samples > 1 && short(reader, Tag::PlanarConfiguration, 1) == 2,
            thumbnail: short(reader, Tag::NewSubfileType, 0) & 1 == 1,
        })
    }

    pub fn number(self) -> Number {
        Number::native(self.kind, self.bits.div_ceil(8))
    }

    /// The number of values.
    pub fn size(self) -> usize {
        self.shape.iter().product()
    }

    /// What it takes uncompressed. Each row begins on a whole byte.
    fn bytes(self) -> usize {
        self.shape[0] * (self.shape[1] * self.shape[2] * self.bits).div_ceil(8)
    }

    fn copy(self, reader: &mut Reader, start: u64, decoded: &mut DecodingResult) -> TiffResult<()> {
        let mut bytes = vec![0; self.bytes()];
        reader.inner().seek(SeekFrom::Start(start))?;
        reader.inner().read_exact(&mut bytes)?;
        *decoded = DecodingResult::U8(bytes);
        Ok(())
    }

    /// Decodes the reader's page: rows of samples, plane after plane if it is planar.
    fn decode(self, reader: &mut Reader, decoded: &mut DecodingResult) -> TiffResult<()> {
        if reader.get_chunk_type() == ChunkType::Strip || self.bits < 8 {
            return reader.read_image_to_buffer(decoded).map(drop);
        }
        // Asked for a tiled page, the crate reads row by row, and its LZW can then miss a tile's end.
        let ([height, width, samples], (across, down)) = (self.shape, reader.chunk_dimensions());
        let (planes, pixel) = if self.planar { (samples, self.bits / 8) } else { (1, samples * self.bits / 8) };
        let ([down, across], mut tile) =
            ([down, across].map(|side| side.max(1) as usize), DecodingResult::U8(Vec::new()));
        let mut page = vec![0; planes * height * width * pixel];
        let corners = (0..planes).flat_map(|plane| {
            (0..height)
                .step_by(down)
                .flat_map(move |top| (0..width).step_by(across).map(move |left| (plane, top, left)))
        });
        for (index, (plane, top, left)) in (0..).zip(corners) {
            reader.read_chunk_to_buffer(&mut tile, index, across * pixel)?;
            let tile = tile.as_buffer(0);
            for (row, line) in (top..height.min(top + down)).zip(tile.as_bytes().chunks(across * pixel)) {
                let length = line.len().min((width - left) * pixel);
                page[((plane * height + row) * width + left) * pixel..][..length].copy_from_slice(&line[..length]);
            }
        }
        *decoded = DecodingResult::U8(page);
        Ok(())
    }
}
