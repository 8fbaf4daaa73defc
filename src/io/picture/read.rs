//! Reading a PNG or a JPEG.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader};

use crate::error::{At, Error, Result, require};
use crate::frames::{Axes, Calibration, Layout, Notes, Source};
use crate::io::encoder::Written;
use crate::io::format::Format;
use crate::io::raw::Number;

/// The most pixels in one picture.
const MOST_PIXELS: u64 = 1 << 28;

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
    // The picture is turned as it is read, so no viewer must turn it again.
    let mut exif = decoder.exif_metadata().at(path)?;
    let _turned = exif.as_deref_mut().map(Orientation::remove_from_exif_chunk);
    let mut calibration = resolution(path)?;
    calibration.pixel.iter_mut().filter(|_| sideways).for_each(|pixel| pixel.reverse());
    let notes = Notes {
        alpha: colour.has_alpha(),
        exif,
        calibration,
        srgb: Format::of(path)? == Format::Jpeg,
        colour_profile: decoder.icc_profile().at(path)?,
        ..Notes::default()
    };
    let layout = Layout { axes: Some(Axes::standard(0, 2, shape.len() > 2)), shape, depth: number.depth(), notes };
    Ok(Box::new(Picture { path: path.to_owned(), layout, number, decoded: OnceLock::new() }))
}

/// The size at which a picture is printed. An animated PNG is refused here, as only its first frame would be read.
fn resolution(path: &Path) -> Result<Calibration> {
    let (mut file, mut start) = (BufReader::new(File::open(path).at(path)?), [0; 18]);
    file.read_exact(&mut start).and_then(|()| file.rewind()).at(path)?;
    let (density, unit) = match start {
        // JFIF's segment comes first, if there is one.
        [0xFF, 0xD8, 0xFF, 0xE0, _, _, b'J', b'F', b'I', b'F', 0, _, _, unit @ (1 | 2), a, b, c, d] => {
            ([[a, b], [c, d]].map(|bytes| u16::from_be_bytes(bytes).into()), if unit == 1 { "inch" } else { "cm" })
        }
        [0xFF, ..] => return Ok(Calibration::default()),
        _ => {
            let reader = png::Decoder::new(file).read_info().at(path)?;
            let frames = reader.info().animation_control.map_or(1, |animation| animation.num_frames);
            require!(frames < 2, "it is an animation of {frames} frames; save them as a TIFF stack");
            let own = reader.info().pixel_dims.filter(|own| own.unit == png::Unit::Meter);
            (own.map_or([0.0; 2], |own| [own.xppu, own.yppu].map(|count| f64::from(count) / 100.0)), "cm")
        }
    };
    let pixel = Some(density.map(f64::recip)).filter(|pixel| pixel.iter().all(|size| size.is_finite()));
    Ok(Calibration { pixel, unit: pixel.map_or("", |_| unit).into(), ..Calibration::default() })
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
