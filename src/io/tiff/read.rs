//! Reading a TIFF file a page at a time.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits, ifd::Value};
use tiff::tags::{ByteOrder, Tag};
use tiff::{ColorType, TiffError, TiffResult};

use super::description;
use super::objective::objective;
use super::relabel::Relabelled;
use crate::error::{At, Error, Result, require};
use crate::frames::{Array, ArrayExt, Axes, AxisKind, Depth, Layout, Notes, Source, describe};
use crate::io::raw::{LARGEST_UNPACKED, Number, Raw};

const PALETTE: u16 = 3;

type Reader = Decoder<Relabelled>;

struct Pages {
    layout: Layout,
    page: Page,
    /// The directories of the pages; thumbnails have none here.
    directories: Vec<usize>,
    /// Red, green and blue of each index, where the values are indices.
    palette: Option<Vec<[f32; 3]>>,
    /// With the page last decoded, since a large picture is read in many bands.
    reader: Mutex<(Reader, Option<usize>, DecodingResult)>,
}

/// What all pages of a stack share.
#[derive(Clone, Copy, PartialEq)]
struct Page {
    /// Height, width and samples.
    shape: [usize; 3],
    kind: char,
    bits: usize,
    planar: bool,
}

fn damaged(cause: TiffError) -> Error {
    Error::Data(match cause {
        TiffError::UnsupportedError(cause) => {
            format!("this kind of TIFF is not read ({cause}); save it again as plain grey or RGB")
        }
        cause => format!("not a TIFF file, or one that is damaged or cut short ({cause})"),
    })
}

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size, limits.ifd_value_size) =
        (LARGEST_UNPACKED as usize, LARGEST_UNPACKED as usize, 1 << 28);
    let mut reader = Decoder::new(Relabelled::new(File::open(path).at(path)?)).map_err(damaged)?.with_limits(limits);
    let text = reader.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let [across, down] = [Tag::XResolution, Tag::YResolution].map(|tag| match reader.find_tag(tag) {
        Ok(Some(Value::Rational(pixels, units))) => Some(f64::from(units) / f64::from(pixels)),
        _ => None,
    });
    let pixel = across.map(|across| [across, down.unwrap_or(across)]);
    let calibration = description::calibration(&text, pixel, tag(&mut reader, Tag::ResolutionUnit, 1));
    // ImageJ's colour maps only say how to show the values.
    let palette = palette(&mut reader).filter(|_| !text.starts_with("ImageJ="));
    let first_strip = reader
        .find_tag_unsigned_vec::<usize>(Tag::StripOffsets)
        .ok()
        .flatten()
        .and_then(|offsets| offsets.first().copied());
    let (page, directories) = survey(&mut reader)?;

    // ImageJ gives a large stack one directory, and lays all pages out after the first.
    let promised = description::imagej(&text, "images")
        .and_then(|count| count.parse().ok())
        .filter(|&count| count > 1 && directories.len() == 1);
    let samples = if palette.is_some() { 3 } else { page.shape[2] };
    let mut axes = description::leading(&text, promised.unwrap_or(directories.len()), samples);
    axes.extend(
        [(AxisKind::Y, page.shape[0]), (AxisKind::X, page.shape[1])]
            .into_iter()
            .chain((samples > 1).then_some((AxisKind::C, samples))),
    );
    let (kinds, shape): (Vec<AxisKind>, Vec<usize>) = axes.into_iter().unzip();
    let traces = kinds.len() == 2 && description::is_traces(&text);
    let axes = if traces { Axes::standard(1, 1, false) } else { kinds.into_iter().collect() };
    let number = Number::native(page.kind, page.bits.div_ceil(8));
    let notes = Notes { calibration, objective: objective(&text), ..Notes::default() };
    let layout =
        Layout { shape, axes: Some(axes), depth: if palette.is_some() { Depth::U8 } else { number.depth() }, notes };
    if let (Some(_), Some(offset)) = (promised, first_strip) {
        let number = Number { big_endian: reader.byte_order() == ByteOrder::BigEndian, ..number };
        return Ok(Box::new(Raw::new(layout, number, File::open(path).at(path)?, offset as u64)?));
    }
    Ok(Box::new(Pages {
        layout,
        page,
        directories,
        palette,
        reader: Mutex::new((reader, None, DecodingResult::U8(Vec::new()))),
    }))
}

/// Walks through the directories, and checks that the pages are alike.
fn survey(reader: &mut Reader) -> Result<(Page, Vec<usize>)> {
    let (mut first, mut directories) = (None, Vec::new());
    for directory in 0.. {
        if tag(reader, Tag::PhotometricInterpretation, 1) == PALETTE {
            let (start, order) = (reader.ifd_pointer().map_or(0, |pointer| pointer.0), reader.byte_order());
            reader.inner().relabel(start, order).map_err(|cause| damaged(cause.into()))?;
            reader.seek_to_image(directory).map_err(damaged)?;
        }
        let thumbnail = tag(reader, Tag::NewSubfileType, 0) & 1 == 1;
        if !thumbnail || (directories.is_empty() && !reader.more_images()) {
            let page = page(reader)?;
            let expected = *first.get_or_insert(page);
            require!(
                page == expected,
                "page {} is {}, but the first is {}, or of another type; all must be alike",
                directory + 1,
                describe(&page.shape),
                describe(&expected.shape)
            );
            directories.push(directory);
        }
        if !reader.more_images() {
            break;
        }
        reader.next_image().map_err(damaged)?;
    }
    Ok((first.expect("the last page counts if no other did"), directories))
}

fn page(reader: &mut Reader) -> Result<Page> {
    let (width, height) = reader.dimensions().map_err(damaged)?;
    let colour = reader.colortype().map_err(damaged)?;
    let known = matches!(
        colour,
        ColorType::Gray(_) | ColorType::GrayA(_) | ColorType::RGB(_) | ColorType::RGBA(_) | ColorType::Multiband { .. }
    );
    let (samples, bits) = (usize::from(colour.num_samples()), usize::from(colour.bit_depth()));
    require!(
        known && matches!((bits, samples), (8 | 16 | 32 | 64, _) | (1 | 2 | 4, 1)),
        "its pixels are {colour:?}; save it again as 8-bit or 16-bit grey or RGB"
    );
    let bytes = u128::from(width) * u128::from(height) * (samples * bits.div_ceil(8)) as u128;
    require!(
        bytes <= LARGEST_UNPACKED.into(),
        "a page of {height}×{width} is over the limit of {LARGEST_UNPACKED} bytes"
    );
    let kind = ['u', 'u', 'i', 'f'].get(usize::from(tag(reader, Tag::SampleFormat, 1))).copied().unwrap_or('u');
    Ok(Page {
        shape: [height as usize, width as usize, samples],
        kind,
        bits,
        planar: tag(reader, Tag::PlanarConfiguration, 1) == 2,
    })
}

/// The first value of a tag.
fn tag(reader: &mut Reader, tag: Tag, default: u16) -> u16 {
    reader
        .find_tag_unsigned_vec(tag)
        .ok()
        .flatten()
        .and_then(|values: Vec<u16>| values.first().copied())
        .unwrap_or(default)
}

fn palette(reader: &mut Reader) -> Option<Vec<[f32; 3]>> {
    let map = (tag(reader, Tag::PhotometricInterpretation, 1) == PALETTE)
        .then(|| reader.get_tag_u16_vec(Tag::ColorMap).ok())??;
    let size = map.len() / 3;
    Some((0..size).map(|index| [0, 1, 2].map(|colour| f32::from(map[colour * size + index] >> 8))).collect())
}

impl Page {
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

impl Pages {
    /// The values in `range` of one page.
    fn read_page(&self, index: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let mut guard = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let (reader, held, decoded) = &mut *guard;
        if held.take() != Some(index) {
            let decode: TiffResult<_> =
                reader.seek_to_image(self.directories[index]).and_then(|()| self.page.decode(reader, decoded));
            decode.map_err(damaged)?;
        }
        *held = Some(index);
        let Page { shape: [height, width, samples], kind, bits, planar } = self.page;
        let (buffer, number) = (decoded.as_buffer(0), Number::native(kind, bits.div_ceil(8)));
        let bytes = buffer.as_bytes();
        require!(bytes.len() >= height * (width * samples * bits).div_ceil(8), "page {} is damaged", index + 1);
        let stored = |range: Range<usize>| match bits {
            8.. => number.decode(&bytes[range.start * number.bytes..range.end * number.bytes]),
            _ => {
                let bit = |i: usize| i / width * (width * bits).next_multiple_of(8) + i % width * bits;
                Ok(range.map(|i| f32::from(bytes[bit(i) / 8] << (bit(i) % 8) >> (8 - bits))).collect())
            }
        };
        let channels = if self.palette.is_some() { 3 } else { samples };
        let pixels = range.start / channels..range.end.div_ceil(channels);
        let whole = if let Some(palette) = &self.palette {
            stored(pixels.clone())?
                .iter()
                .flat_map(|&index| palette.get(index as usize).copied().unwrap_or_default())
                .collect()
        } else if planar {
            let plane =
                |sample: usize| stored(sample * height * width + pixels.start..sample * height * width + pixels.end);
            Array::new(&[samples, pixels.len()], (0..samples).map(plane).collect::<Result<Vec<_>>>()?.concat())
                .moved(0, 1)
                .into_values()
        } else {
            return stored(range);
        };
        Ok(whole[range.start % channels..][..range.len()].to_vec())
    }
}

impl Source for Pages {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let size = self.layout.size() / self.directories.len();
        let mut values = Vec::with_capacity(range.len());
        for index in range.start / size..range.end.div_ceil(size) {
            values.extend(
                self.read_page(index, range.start.saturating_sub(index * size)..size.min(range.end - index * size))?,
            );
        }
        Ok(values)
    }
}
