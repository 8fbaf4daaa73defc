//! What a TIFF file's first directory says of the whole file.

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::directory::Relabelled;

pub type Reader = Decoder<Relabelled>;

/// Values of `PhotometricInterpretation`.
pub const WHITE_IS_ZERO: u16 = 0;
pub const BLACK_IS_ZERO: u16 = 1;
pub const RGB: u16 = 2;
pub const PALETTE: u16 = 3;

/// The value of `ExtraSamples` for alpha that the colours are not multiplied by. Only 0 is no alpha.
pub const ALPHA: u16 = 2;

pub struct Tags {
    pub descriptions: Vec<String>,
    pub software: String,
    /// A pixel's width and height, and the code of their unit.
    pub pixel: Option<[f64; 2]>,
    pub unit: u16,
    pub photometric: u16,
    /// All reds, all greens and all blues of a palette.
    pub colour_map: Vec<u16>,
    pub colour_profile: Option<Vec<u8>>,
    /// Whether the last sample is alpha.
    pub alpha: bool,
    /// From 1 to 8, as in Exif.
    pub orientation: u16,
    /// Where the values begin, unless they are compressed.
    pub plain_from: Option<u64>,
}

impl Tags {
    pub fn read(reader: &mut Reader) -> std::io::Result<Self> {
        let start = reader.ifd_pointer().map_or(0, |pointer| pointer.0);
        let [across, down] = [Tag::XResolution, Tag::YResolution].map(|tag| match reader.find_tag(tag) {
            Ok(Some(Value::Rational(pixels, units))) => Some(f64::from(units) / f64::from(pixels)),
            _ => None,
        });
        let strips: Option<Vec<u64>> = reader.find_tag_unsigned_vec(Tag::StripOffsets).ok().flatten();
        Ok(Self {
            descriptions: reader.inner().texts(start, Tag::ImageDescription)?,
            software: reader.inner().texts(start, Tag::Software)?.concat(),
            pixel: across.map(|across| [across, down.unwrap_or(across)]),
            unit: short(reader, Tag::ResolutionUnit, 1),
            photometric: short(reader, Tag::PhotometricInterpretation, BLACK_IS_ZERO),
            colour_map: shorts(reader, Tag::ColorMap),
            colour_profile: reader.get_tag_u8_vec(Tag::IccProfile).ok(),
            alpha: shorts(reader, Tag::ExtraSamples).last().is_some_and(|&kind| kind != 0),
            orientation: Some(short(reader, Tag::Orientation, 1)).filter(|code| (1..=8).contains(code)).unwrap_or(1),
            plain_from: strips.and_then(|all| all.first().copied()).filter(|_| short(reader, Tag::Compression, 1) == 1),
        })
    }

    /// Whether the stored rows are the picture's columns.
    pub fn is_sideways(&self) -> bool {
        self.orientation > 4
    }
}

fn shorts(reader: &mut Reader, tag: Tag) -> Vec<u16> {
    reader.find_tag_unsigned_vec(tag).ok().flatten().unwrap_or_default()
}

/// The first value of a tag of the reader's page.
pub fn short(reader: &mut Reader, tag: Tag, default: u16) -> u16 {
    shorts(reader, tag).first().copied().unwrap_or(default)
}
