//! Writing a PNG or a JPEG, with what its source said of the photograph.

use std::fs::File;
use std::io::{BufWriter, Write};

use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::{ExtendedColorType, ImageEncoder};
use png::{BitDepth, ColorType};

use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Depth, Layout, describe, nanometres, stats};
use crate::io::encoder::{Encoder, Written};
use crate::io::format::Format;
use crate::io::raw::{Number, encode};

/// High enough that compression adds less than denoising leaves.
const JPEG_QUALITY: u8 = 95;

/// What one segment of a JPEG holds. Only a PNG can bring more.
const LONGEST_EXIF: usize = 65_527;

/// Values run to a white if their highest is at least the first share of it, and they pass neither it nor black
/// by more than the second, as noise and ringing do.
const DARKEST: f32 = 0.05;
const OVERSHOOT: f32 = 0.25;

pub struct Writer<W> {
    file: W,
    format: Format,
    layout: Layout,
    /// Height, width and channels.
    shape: [usize; 3],
    bytes: Vec<u8>,
}

impl<W> Writer<W> {
    pub fn new(file: W, layout: &Layout, format: Format) -> Written<Self> {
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
        // Values that clearly run to one of the usual whites keep it, as far as none is clipped; any others are stretched.
        let (low, high) = stats::extremes(&values);
        let white = (Depth::WHITES.into_iter())
            .find(|white| (DARKEST..1.0 + OVERSHOOT).contains(&(high / white)) && low / white > -OVERSHOOT);
        let (black, white) = depth.white().or(white).map_or((low, high), |white| (0.0, white));
        let depth = if self.format == Format::Png && white != 255.0 && white != 1.0 { Depth::U16 } else { Depth::U8 };
        let (black, white) = (black.min(low), white.max(high));
        let gain = depth.white().unwrap_or(1.0) / (white - black).max(f32::MIN_POSITIVE);
        self.bytes.clear();
        encode(&values.iter().map(|value| (value - black) * gain).collect::<Vec<_>>(), depth, &mut self.bytes);
        Ok(depth)
    }

    /// Pixels in a length of this `unit`, across and down.
    fn density(&self, unit: &str) -> Option<[f64; 2]> {
        let calibration = &self.layout.notes.calibration;
        let (pixel, scale) = (calibration.pixel?, nanometres(unit)? / nanometres(&calibration.unit)?);
        Some(pixel.map(|size| (scale / size).round())).filter(|density| density.iter().all(|&count| count >= 1.0))
    }

    fn jpeg(&self, file: impl Write) -> Written {
        let (mut encoder, notes) = (JpegEncoder::new_with_quality(file, JPEG_QUALITY), &self.layout.notes);
        notes.colour_profile.clone().map(|profile| encoder.set_icc_profile(profile)).transpose()?;
        let exif = notes.exif.clone().filter(|exif| exif.len() <= LONGEST_EXIF);
        exif.map(|exif| encoder.set_exif_metadata(exif)).transpose()?;
        let in_centimetres = notes.calibration.unit == "cm";
        let density = self.density(if in_centimetres { "cm" } else { "inch" });
        if let Some([across, down]) = density.filter(|density| density.iter().all(|&count| count <= u16::MAX.into())) {
            let unit = if in_centimetres { PixelDensityUnit::Centimeters } else { PixelDensityUnit::Inches };
            encoder.set_pixel_density(PixelDensity { density: (across as u16, down as u16), unit });
        }
        let [height, width, channels] = self.shape;
        let colour = if channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
        Ok(encoder.write_image(&self.bytes, width.try_into()?, height.try_into()?, colour)?)
    }

    fn png(&mut self, file: impl Write, depth: Depth) -> Written {
        if depth == Depth::U16 {
            self.bytes.as_chunks_mut().0.iter_mut().for_each(|pair| *pair = u16::from_ne_bytes(*pair).to_be_bytes());
        }
        let ([height, width, channels], notes) = (self.shape, &self.layout.notes);
        let mut info = png::Info::with_size(width.try_into()?, height.try_into()?);
        info.color_type =
            [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba][channels - 1];
        info.bit_depth = if depth == Depth::U16 { BitDepth::Sixteen } else { BitDepth::Eight };
        info.icc_profile = notes.colour_profile.as_deref().map(Into::into);
        info.exif_metadata = notes.exif.as_deref().map(Into::into);
        let density = self.density("m").filter(|density| density.iter().all(|&count| count <= i32::MAX.into()));
        info.pixel_dims = density.map(|[across, down]| png::PixelDimensions {
            xppu: across as u32,
            yppu: down as u32,
            unit: png::Unit::Meter,
        });
        let mut encoder = png::Encoder::with_info(file, info)?;
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.bytes)?;
        Ok(writer.finish()?)
    }
}

/// The PNG file of a `picture` whose values lie in 0..255.
///
/// # Errors
/// If the array is no picture.
pub fn png_bytes(picture: &Array) -> Result<Vec<u8>> {
    let (layout, mut bytes) = (Layout { depth: Depth::U8, ..Layout::new(picture.shape()) }, Vec::new());
    let written = Writer::new((), &layout, Format::Png).and_then(|mut writer| {
        encode(&picture.values(), Depth::U8, &mut writer.bytes);
        writer.png(&mut bytes, Depth::U8)
    });
    written.map(|()| bytes).map_err(|cause| Error::Data(cause.to_string()))
}

impl Encoder for Writer<File> {
    fn write(&mut self, values: &[f32]) -> Written {
        encode(values, self.layout.depth, &mut self.bytes);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Written {
        let depth = self.fit()?;
        let mut file = BufWriter::new(self.file.try_clone()?);
        match self.format {
            Format::Jpeg => self.jpeg(&mut file)?,
            _ => self.png(&mut file, depth)?,
        }
        Ok(file.flush()?)
    }
}
