//! A microscope as its user or its file describes it.

use std::fmt;

use ndarray::Axis;
use strum::{Display, EnumString};

use super::beads::REACH;
use super::diffraction::Lens;
use super::psf::Psf;
use crate::error::{Error, Result, refuse_unused, within};
use crate::frames::{Array, ArrayExt, Layout, Volumes};

/// The usual immersions, each with the aperture up to which objectives are made for it.
const IMMERSIONS: [(f32, f32); 3] = [(1.0, 1.0), (1.25, 1.33), (f32::INFINITY, 1.515)];

/// The share of a confocal PSF's light that is cut off at each face.
const FAINTEST: f32 = 1e-3;

/// How a microscope forms its image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Microscope {
    /// All of the specimen is lit, and seen by a camera.
    #[default]
    Widefield,
    /// One point is lit, and seen through a pinhole.
    Confocal,
}

/// What a PSF is computed from. Whatever is left out is taken from the stack's own metadata.
#[derive(Clone, Debug, Default)]
pub struct Optics {
    /// Its kind.
    pub microscope: Microscope,
    /// The objective's numerical aperture.
    pub na: Option<f32>,
    /// The immersion's refractive index. By default air's below an aperture of 1, water's below 1.25, and otherwise oil's.
    pub index: Option<f32>,
    /// Of the emitted light, in nanometres: one, or one for each channel.
    pub wavelengths: Vec<f32>,
    /// A confocal pinhole's diameter in Airy units; 1 by default.
    pub pinhole: Option<f32>,
}

fn missing(what: &str, setting: &str) -> Error {
    Error::Usage(format!("the file does not give {what}; give `{setting}`"))
}

/// A centred `psf` without the outer planes along each axis that hold next to none of its light.
fn without_rim(psf: &Array) -> Array {
    let rim = [0, 1, 2].map(|axis| {
        let sums = psf
            .axis_iter(Axis(axis))
            .scan(0.0, |sum, plane| Some(std::mem::replace(sum, *sum + plane.sum()) + plane.sum()));
        let least = FAINTEST * psf.sum();
        sums.take_while(|&sum| sum < least).count()
    });
    psf.resampled(&[0, 1, 2].map(|axis| psf.shape()[axis] - 2 * rim[axis]), |axis, i| i + rim[axis])
}

impl Optics {
    /// With all that a stack of this layout says, and the defaults.
    ///
    /// # Errors
    /// If something is missing or impossible.
    pub fn completed(&self, layout: &Layout) -> Result<Self> {
        let (stored, confocal) = (&layout.notes.objective, self.microscope == Microscope::Confocal);
        refuse_unused(&[("pinhole", self.pinhole.is_some() && !confocal)], "it goes with `psf=confocal`")?;
        let na = self.na.or(stored.na).ok_or_else(|| missing("the objective's numerical aperture", "na"))?;
        let usual = IMMERSIONS.into_iter().find(|&(most, _)| na < most).map(|(_, index)| index);
        let index = self.index.or(stored.index).or(usual);
        let wavelengths = if self.wavelengths.is_empty() { &stored.wavelengths } else { &self.wavelengths }.clone();
        if wavelengths.is_empty() {
            return Err(missing("the emitted wavelength in nanometres", "wavelength"));
        }
        within("na", Some(na), 0.02..=1.8)?;
        within("index", index, 1.0..=2.0)?;
        within("pinhole", self.pinhole, 0.01..=10.0)?;
        wavelengths.iter().try_for_each(|&wavelength| within("wavelength", Some(wavelength), 200.0..=2000.0))?;
        if let Some(index) = index.filter(|&index| index < na) {
            return Err(Error::Usage(format!(
                "an `na` of {na} is impossible in an immersion whose `index` is {index}; oil has 1.515"
            )));
        }
        Ok(Self {
            microscope: self.microscope,
            na: Some(na),
            index,
            wavelengths,
            pinhole: self.pinhole.or(confocal.then_some(1.0)),
        })
    }

    /// The PSF for a z-stack of this layout, on its voxels.
    ///
    /// # Errors
    /// If it is no z-stack, or its voxel size or part of the optics is missing or impossible.
    pub fn psf(&self, layout: &Layout) -> Result<Psf> {
        let extent = Volumes::extent_of(layout)?;
        let Self { na: Some(na), index: Some(index), wavelengths, pinhole, .. } = self.completed(layout)? else {
            unreachable!("they were completed")
        };
        let [depth, height, width] = layout.notes.calibration.voxel();
        let (height, width) = height.zip(width).ok_or_else(|| missing("a pixel's size in nanometres", "pixel_size"))?;
        let voxel = [depth.ok_or_else(|| missing("the step between slices in nanometres", "z_step"))?, height, width];
        within("pixel_size", Some(width), 5.0..=4e4)?;
        // One voxel more than is kept, so that the rim fades.
        let reach = [0, 1, 2].map(|axis| (REACH[axis] + 1).min(extent[axis]));
        let of_channel = |wavelength: f32| {
            let psf = Lens { na, index, wavelength, pinhole }.psf(voxel, reach);
            if pinhole.is_some() { without_rim(&psf) } else { psf }
        };
        Psf::centred(wavelengths.into_iter().map(of_channel).collect()).for_layout(layout)
    }
}

impl fmt::Display for Optics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let wavelengths: Vec<String> = self.wavelengths.iter().map(f32::to_string).collect();
        write!(formatter, "{}, {} nm", self.microscope, wavelengths.join(" and "))?;
        let rest = [("NA", self.na), ("index", self.index), ("pinhole", self.pinhole)];
        rest.into_iter()
            .try_for_each(|(name, value)| value.map_or(Ok(()), |value| write!(formatter, ", {name} {value}")))
    }
}
