//! Writing a TIFF file, as an ImageJ hyperstack where its axes allow.
//!
//! ImageJ reads only a stack's first directory, and takes the other pages to follow the first. So all
//! directories come first, and then the values in one run.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use super::arrangement::Extents;
use super::describe::describe;
use super::tags::{ALPHA, BLACK_IS_ZERO, RGB, WHITE_IS_ZERO};
use super::units::resolution_unit;
use crate::frames::{AxisKind, Calibration, Depth, Layout};
use crate::io::encoder::{Encoder, Written};
use crate::io::raw::encode;

struct Writer {
    file: File,
    depth: Depth,
}

/// What the directories say.
struct Pages<'a> {
    layout: &'a Layout,
    description: String,
    count: usize,
    /// Height, width and samples.
    shape: [usize; 3],
    /// TIFF's code for the samples' type, and their bytes.
    sample: (u16, usize),
    /// Where the values begin.
    start: usize,
}

pub fn writer(mut file: File, layout: &Layout) -> Written<Box<dyn Encoder>> {
    let mut axes: Extents = layout.picture_axes().iter().copied().zip(layout.shape.iter().copied()).collect();
    let samples = axes.pop_if(|axis| axis.0 == AxisKind::C).map_or(1, |axis| axis.1);
    let [width, height] = [(); 2].map(|()| axes.pop().map_or(1, |axis| axis.1));
    let (count, description) = (axes.iter().map(|axis| axis.1).product::<usize>(), describe(layout, &axes, samples));
    let sample = match layout.depth {
        Depth::U8 => (1, 1),
        Depth::U16 => (1, 2),
        Depth::I16 => (2, 2),
        Depth::Float => (3, 4),
    };
    // A directory has at most 16 entries of 20 bytes, and three lists with a short for each sample.
    let profile = layout.notes.colour_profile.as_ref().map_or(0, Vec::len);
    let start = (96 + description.len() + profile + count * (384 + 6 * samples)).next_multiple_of(16);
    let pages = Pages { layout, description, count, shape: [height, width, samples], sample, start };
    if u32::try_from(start + layout.size() * sample.1).is_ok() {
        pages.write::<TiffKindStandard>(&mut file)?;
    } else {
        pages.write::<TiffKindBig>(&mut file)?;
    }
    file.seek(SeekFrom::Start(start as u64))?;
    Ok(Box::new(Writer { file, depth: layout.depth }))
}

impl Pages<'_> {
    fn write<K: TiffKind>(&self, file: &mut File) -> Written {
        let ([height, width, samples], mut directories) = (self.shape, std::io::Cursor::new(Vec::new()));
        let (notes, bytes) = (&self.layout.notes, height * width * samples * self.sample.1);
        let alpha = notes.alpha && samples > 1;
        let (colours, photometric) = match samples - usize::from(alpha) {
            3 => (3, RGB),
            _ => (1, if notes.inverted { WHITE_IS_ZERO } else { BLACK_IS_ZERO }),
        };
        let mut encoder = TiffEncoder::<_, K>::new_generic(&mut directories)?;
        for index in 0..self.count {
            let mut page = encoder.image_directory()?;
            page.write_tag(Tag::StripOffsets, K::convert_offset((self.start + index * bytes) as u64)?)?;
            page.write_tag(Tag::StripByteCounts, K::convert_offset(bytes as u64)?)?;
            for (tag, value) in [(Tag::ImageWidth, width), (Tag::ImageLength, height), (Tag::RowsPerStrip, height)] {
                page.write_tag(tag, u32::try_from(value)?)?;
            }
            for (tag, value) in [
                (Tag::SamplesPerPixel, samples),
                (Tag::Compression, 1),
                (Tag::PhotometricInterpretation, photometric.into()),
            ] {
                page.write_tag(tag, u16::try_from(value)?)?;
            }
            page.write_tag(Tag::SampleFormat, &vec![self.sample.0; samples][..])?;
            page.write_tag(Tag::BitsPerSample, &vec![8 * self.sample.1 as u16; samples][..])?;
            if samples > colours {
                let extra = (colours..samples).map(|sample| if alpha && sample == samples - 1 { ALPHA } else { 0 });
                page.write_tag(Tag::ExtraSamples, &extra.collect::<Vec<_>>()[..])?;
            }
            let Calibration { pixel, unit, .. } = &notes.calibration;
            if let Some(pixel) = pixel {
                page.write_tag(Tag::ResolutionUnit, resolution_unit(unit))?;
                for (tag, size) in [Tag::XResolution, Tag::YResolution].into_iter().zip(pixel) {
                    let scale = 1e9 / size.max(1.0);
                    page.write_tag(tag, Rational { n: scale.round() as u32, d: (scale * size).round() as u32 })?;
                }
            }
            if index == 0 {
                page.write_tag(Tag::ImageDescription, self.description.as_str())?;
                if let Some(profile) = &notes.colour_profile {
                    page.write_tag(Tag::IccProfile, &profile[..])?;
                }
            }
            page.finish()?;
        }
        Ok(file.write_all(directories.get_ref())?)
    }
}

impl Encoder for Writer {
    fn write(&mut self, values: &[f32]) -> Written {
        let mut bytes = Vec::new();
        encode(values, self.depth, &mut bytes);
        Ok(self.file.write_all(&bytes)?)
    }
}
