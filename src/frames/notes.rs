//! What a file says besides its values and their axes.

use std::path::PathBuf;
use std::sync::Arc;

/// The steps along a picture's axes, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// A pixel's width and height.
    pub pixel: Option<[f64; 2]>,
    /// From one slice to the next.
    pub spacing: Option<f64>,
    /// The unit of both, in ASCII letters: `um` for micrometres.
    pub unit: String,
    /// Seconds from one frame to the next.
    pub interval: Option<f64>,
}

impl Calibration {
    /// A voxel's depth, height and width in nanometres, as far as they are known.
    pub fn voxel(&self) -> [Option<f32>; 3] {
        /// No microscope has a finer voxel. A coarser pixel is a printer's, which files give when they know none.
        const PIXELS: std::ops::Range<f32> = 1.0..4e4;
        let size = |size: Option<f64>| Some((size? * nanometres(&self.unit)?) as f32);
        let [width, height] =
            [0, 1].map(|axis| size(self.pixel.map(|pixel| pixel[axis])).filter(|size| PIXELS.contains(size)));
        [size(self.spacing).filter(|&depth| depth >= PIXELS.start), height, width]
    }

    /// With a `pixel` of this size and this `step` between slices, in nanometres, where they are given.
    #[must_use]
    pub fn with_voxel(&self, pixel: Option<f32>, step: Option<f32>) -> Self {
        if pixel.or(step).is_none() {
            return self.clone();
        }
        let ([depth, height, width], micrometres) = (self.voxel(), |size: f32| f64::from(size) / 1e3);
        let pixel = pixel.or(width).zip(pixel.or(height)).map(|(width, height)| [width, height].map(micrometres));
        Self { pixel, spacing: step.or(depth).map(micrometres), unit: "um".into(), interval: self.interval }
    }
}

/// What a file says of a microscope's optics.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Objective {
    /// The numerical aperture.
    pub na: Option<f32>,
    /// The immersion's refractive index.
    pub index: Option<f32>,
    /// Each channel's emitted wavelength in nanometres; none unless all are known.
    pub wavelengths: Vec<f32>,
}

/// Nanometres in a unit of length, by any of its usual names.
pub fn nanometres(unit: &str) -> Option<f64> {
    let micro = "um micron microns micrometer micrometers micrometre";
    let units = [("nm", 1.0), (micro, 1e3), ("mm", 1e6), ("cm", 1e7), ("inch", 2.54e7), ("m", 1e9)];
    units.into_iter().find(|(names, _)| names.split(' ').any(|name| name == unit)).map(|(_, size)| size)
}

/// A column of text, with a cell for each sample. Its copies share the text.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// What heads it.
    pub name: String,
    lines: Arc<str>,
}

impl Labels {
    /// Each of the `lines` is a cell.
    pub fn new(name: &str, lines: &str) -> Self {
        Self { name: name.into(), lines: lines.into() }
    }

    /// In order.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.lines.lines()
    }

    /// Those of some samples.
    pub(super) fn part(&self, samples: &std::ops::Range<usize>) -> Self {
        Self::new(
            &self.name,
            &self.cells().take(samples.end).skip(samples.start).flat_map(|cell| [cell, "\n"]).collect::<String>(),
        )
    }
}

/// Metadata that solvers ignore and that outputs carry on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// A table's column names, one per trace.
    pub names: Vec<String>,
    /// A table's columns that are no traces, such as its times.
    pub labels: Vec<Labels>,
    /// Which array this is, of a file that holds several.
    pub dataset: Option<String>,
    /// Whether the last of a pixel's channels is alpha.
    pub alpha: bool,
    /// Whether low values are shown bright.
    pub inverted: bool,
    /// A picture's scale in space and time.
    pub calibration: Calibration,
    /// A microscope's optics.
    pub objective: Objective,
    /// Samples per second of a sound file.
    pub sample_rate: Option<u32>,
    /// Whether the format's values are a camera's, under a curve like sRGB's. A JPEG's are.
    pub srgb: bool,
    /// A photograph's ICC colour profile.
    pub colour_profile: Option<Vec<u8>>,
    /// A photograph's Exif block.
    pub exif: Option<Vec<u8>>,
    /// The SEG-Y file that has these traces' headers.
    pub trace_headers: Option<PathBuf>,
}
