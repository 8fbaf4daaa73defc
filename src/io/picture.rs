//! PNG and JPEG.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType as Colour, ImageDecoder, ImageEncoder, ImageReader};

use super::encoder::{Encoder, Written};
use super::format::Format;
use super::raw::{Number, encode};
use crate::error::{At, Error, Result, require};
use crate::frames::{Axes, Depth, Layout, Notes, Source, describe, stats};

/// The most pixels in one picture.
const MOST_PIXELS: u64 = 1 << 28;

/// High enough that compression adds less than denoising leaves.
const JPEG_QUALITY: u8 = 95;

/// Values run to a white if their highest is at least the first share of it, and they pass neither it nor black
/// by more than the second, as noise and ringing do.
const DARKEST: f32 = 0.05;
const OVERSHOOT: f32 = 0.25;

/// It is decoded when it is first read, the right way up.
struct Picture {
    path: PathBuf,
    layout: Layout,
    number: Number,
    decoded: OnceLock<std::result::Result<DynamicImage, String>>,
}

fn decoder(path: &Path) -> Result<impl ImageDecoder> {
    let mut reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).at(path)?;
    reader.no_limits();
    reader.into_decoder().map_err(|cause| Error::Data(format!("not a PNG or JPEG picture, or a damaged one ({cause})")))
}

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    let mut decoder = decoder(path)?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    require!(
        u64::from(width) * u64::from(height) <= MOST_PIXELS,
        "{height}×{width} is over the limit of {MOST_PIXELS} pixels"
    );
    let sideways = !matches!(
        decoder.orientation().at(path)?,
        Orientation::NoTransforms | Orientation::Rotate180 | Orientation::FlipHorizontal | Orientation::FlipVertical
    );
    let mut shape: Vec<usize> =
        (if sideways { [width, height] } else { [height, width] }).map(|side| side as usize).into();
    shape.extend(Some(usize::from(colour.channel_count())).filter(|&channels| channels > 1));
    let number = Number::native('u', usize::from(colour.bytes_per_pixel() / colour.channel_count()));
    let notes = Notes {
        srgb: Format::of(path)? == Format::Jpeg,
        colour_profile: decoder.icc_profile().at(path)?,
        ..Notes::default()
    };
    let layout = Layout { axes: Some(Axes::standard(0, 2, shape.len() > 2)), shape, depth: number.depth(), notes };
    Ok(Box::new(Picture { path: path.to_owned(), layout, number, decoded: OnceLock::new() }))
}

/// Whether these are the `bytes` of a JPEG whose markers do not lead to the end of its picture (ITU-T T.81, annex B). The
/// decoder would fill the rest with grey.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(&[0xFF, 0xD8]) else { return false };
    loop {
        rest = match *rest {
            [0xFF, 0xD9, ..] => return false,
            // A segment with a length, which may hold a whole thumbnail. Restart markers and stuffed bytes have none.
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ..] => &rest[1..],
            [] => return true,
        };
    }
}

impl Picture {
    fn decode(&self) -> Written<DynamicImage> {
        if is_cut_jpeg(&std::fs::read(&self.path)?) {
            return Err("its end is missing".into());
        }
        let mut decoder = decoder(&self.path)?;
        let orientation = decoder.orientation()?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(picture)
    }
}

impl Source for Picture {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let decoded = self.decoded.get_or_init(|| self.decode().map_err(|cause| cause.to_string())).as_ref();
        let bytes =
            decoded.map_err(|cause| Error::Data(format!("the picture is damaged or cut short ({cause})")))?.as_bytes();
        let part = bytes.get(range.start * self.number.bytes..range.end * self.number.bytes);
        self.number.decode(part.ok_or_else(|| Error::Data("the file changed while it was being read".into()))?)
    }
}

pub struct Writer {
    file: File,
    format: Format,
    layout: Layout,
    /// Height, width and channels.
    shape: [usize; 3],
    bytes: Vec<u8>,
}

impl Writer {
    pub fn new(file: File, layout: &Layout, format: Format) -> Written<Self> {
        let lone =
            layout.shape.iter().take(layout.shape.len().saturating_sub(2)).take_while(|&&length| length == 1).count();
        let shape = match layout.shape[lone..] {
            [width] => [1, width, 1],
            [height, width] => [height, width, 1],
            [height, width, channels @ 1..=4] => [height, width, channels],
            _ => {
                return Err(format!(
                    "an array of {} is not one picture; write it as .tif or .npy",
                    describe(&layout.shape)
                )
                .into());
            }
        };
        if format == Format::Jpeg && shape[2] % 2 == 0 {
            return Err("JPEG would lose the alpha channel; write it as .png".into());
        }
        let depth = if layout.depth == Depth::I16 { Depth::Float } else { layout.depth };
        Ok(Self { file, format, layout: Layout { depth, ..layout.clone() }, shape, bytes: Vec::new() })
    }

    /// Fits the values to a depth that the format has.
    fn fit(&mut self) -> Result<Depth> {
        let depth = self.layout.depth;
        if depth == Depth::U8 || (depth == Depth::U16 && self.format == Format::Png) {
            return Ok(depth);
        }
        let values =
            Number::native(if depth == Depth::U16 { 'u' } else { 'f' }, if depth == Depth::U16 { 2 } else { 4 })
                .decode(&self.bytes)?;
        // Values that clearly run to one of the usual whites keep it; any others are stretched.
        let (low, high) = stats::extremes(&values);
        let white = (Depth::WHITES.into_iter())
            .find(|white| (DARKEST..1.0 + OVERSHOOT).contains(&(high / white)) && low / white > -OVERSHOOT);
        let (black, white) = depth.white().or(white).map_or((low, high), |white| (0.0, white));
        let depth = if self.format == Format::Png && white != 255.0 && white != 1.0 { Depth::U16 } else { Depth::U8 };
        let gain = depth.white().unwrap_or(1.0) / (white - black).max(f32::MIN_POSITIVE);
        self.bytes.clear();
        encode(&values.iter().map(|value| (value - black) * gain).collect::<Vec<_>>(), depth, &mut self.bytes);
        Ok(depth)
    }

    fn encode_with(&self, mut encoder: impl ImageEncoder, depth: Depth) -> Written {
        let colours = match depth {
            Depth::U8 => [Colour::L8, Colour::La8, Colour::Rgb8, Colour::Rgba8],
            _ => [Colour::L16, Colour::La16, Colour::Rgb16, Colour::Rgba16],
        };
        if let Some(profile) = self.layout.notes.colour_profile.clone() {
            encoder.set_icc_profile(profile)?;
        }
        let [height, width, channels] = self.shape;
        Ok(encoder.write_image(&self.bytes, width.try_into()?, height.try_into()?, colours[channels - 1])?)
    }
}

impl Encoder for Writer {
    fn write(&mut self, values: &[f32]) -> Written {
        encode(values, self.layout.depth, &mut self.bytes);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Written {
        let depth = self.fit()?;
        let mut file = BufWriter::new(&self.file);
        match self.format {
            Format::Jpeg => self.encode_with(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY), depth)?,
            _ => self.encode_with(PngEncoder::new(&mut file), depth)?,
        }
        Ok(file.flush()?)
    }
}
