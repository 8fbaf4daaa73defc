//! The image of a point through a perfect lens, by scalar diffraction. Lengths are in nanometres.

use std::f32::consts::{PI, TAU};

use ndarray::Array2;

use crate::frames::{Array, ArrayExt};

/// A profile is tabulated this many times as finely as the Nyquist step across, and followed for up to so many such steps
/// in depth and across.
const FINENESS: f32 = 8.0;
const FURTHEST: [usize; 2] = [64, 128];

/// A fluorophore is excited at about this share of the wavelength that it emits: 488 for 520, or 561 for 600.
const EXCITATION: f32 = 0.935;

/// The points of a pinhole that are summed, on Vogel's spiral.
const PINHOLE_POINTS: usize = 200;

/// One channel of a microscope.
#[derive(Clone, Copy)]
pub struct Lens {
    pub na: f32,
    pub index: f32,
    pub wavelength: f32,
    /// A confocal one's diameter, in Airy units.
    pub pinhole: Option<f32>,
}

impl Lens {
    /// The longest steps that sample its PSF fully, in depth and across.
    fn nyquist(self) -> [f32; 2] {
        let axial = self.index - (self.index.powi(2) - self.na.powi(2)).sqrt();
        let passes = if self.pinhole.is_some() { 2.0 } else { 1.0 };
        [2.0 * axial, 4.0 * self.na].map(|width| self.wavelength / width / passes)
    }

    /// The intensity `[depths, radii]` at this `wavelength`: the squared sum of plane waves from an evenly lit pupil,
    /// ∫ J₀(k NA ρ r) exp(i k z √(n² − NA² ρ²)) ρ dρ.
    fn intensity(self, wavelength: f32, depths: &[f32], step: f32, radii: usize) -> Array2<f32> {
        // Even steps in the angle keep up with the phase at the rim of a full aperture.
        let (k, aperture) = (TAU * self.index / wavelength, (self.na / self.index).asin());
        let rays = 32 + (k * aperture * (step * radii as f32).hypot(depths[depths.len() - 1])) as usize;
        let ray = |i: usize| (aperture * (i as f32 + 0.5) / rays as f32).sin_cos();
        let rings = Array2::from_shape_fn((rays, radii), |(i, r)| {
            ray(i).0 * ray(i).1 * libm::j0f(k * ray(i).0 * step * r as f32)
        });
        let part = |of: fn(f32) -> f32| {
            Array2::from_shape_fn((depths.len(), rays), |(z, i)| of(k * ray(i).1 * depths[z])).dot(&rings).pow2()
        };
        part(f32::cos) + part(f32::sin)
    }

    /// The PSF `[depths, radii]`. A confocal one is the excitation times the emission that passes the pinhole.
    fn profiles(self, depths: &[f32], step: f32, radii: usize) -> Array2<f32> {
        let Some(pinhole) = self.pinhole else { return self.intensity(self.wavelength, depths, step, radii) };
        let radius = pinhole * 0.61 * self.wavelength / self.na / step;
        let emission = self.intensity(self.wavelength, depths, step, radii + radius as usize + 2);
        let mut passed = Array2::zeros((emission.ncols(), radii));
        for (r, i) in (0..radii).flat_map(|r| (0..PINHOLE_POINTS).map(move |i| (r, i))) {
            let (out, (sin, cos)) = (
                radius * ((i as f32 + 0.5) / PINHOLE_POINTS as f32).sqrt(),
                (i as f32 * PI * (3.0 - 5f32.sqrt())).sin_cos(),
            );
            let distance = (r as f32 + out * cos).hypot(out * sin);
            passed[[distance as usize, r]] += 1.0 - distance.fract();
            passed[[distance as usize + 1, r]] += distance.fract();
        }
        emission.dot(&passed) * self.intensity(EXCITATION * self.wavelength, depths, step, radii)
    }

    /// The PSF on voxels of this size, up to this many from its middle along each axis. A voxel that is too large to sample
    /// it holds the mean of several points.
    pub fn psf(self, voxel: [f32; 3], reach: [usize; 3]) -> Array {
        let nyquist = self.nyquist();
        // The distances from the middle at which each voxel along an axis is sampled.
        let [deep, down, across] = [0, 1, 2].map(|axis| {
            let (nyquist, furthest) = (nyquist[axis.min(1)], FURTHEST[axis.min(1)]);
            let width = voxel[axis].min(2.0 * nyquist * furthest as f32);
            let (points, reach) = (
                (width / nyquist).ceil() as usize,
                reach[axis].min((nyquist * furthest as f32 / voxel[axis]) as usize),
            );
            let point =
                |i: usize, j: usize| (i as f32 * voxel[axis] + width * ((j as f32 + 0.5) / points as f32 - 0.5)).abs();
            (0..=reach).map(|i| (0..points).map(|j| point(i, j)).collect()).collect::<Vec<Vec<f32>>>()
        });
        let (step, furthest) =
            (nyquist[1] / FINENESS, |axis: &[Vec<f32>]| axis.concat().into_iter().fold(0.0, f32::max));
        let profiles =
            self.profiles(&deep.concat(), step, (furthest(&down).hypot(furthest(&across)) / step) as usize + 2);
        let octant = Array::from_fn(&[deep.len(), down.len(), across.len()], |at| {
            let places = down[at[1]].iter().flat_map(|y| across[at[2]].iter().map(move |x| y.hypot(*x) / step));
            let of_place = |r: f32| -> f32 {
                let rows = at[0] * deep[0].len()..(at[0] + 1) * deep[0].len();
                rows.map(|row| {
                    profiles[[row, r as usize]] * (1.0 - r.fract()) + profiles[[row, r as usize + 1]] * r.fract()
                })
                .sum()
            };
            places.map(of_place).sum()
        });
        let psf = octant.resampled(&[0, 1, 2].map(|axis| 2 * octant.shape()[axis] - 1), |axis, i| {
            i.abs_diff(octant.shape()[axis] - 1)
        });
        psf / octant[[0; 3]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::assert_close;

    const AIR: Lens = Lens { na: 0.2, index: 1.0, wavelength: 500.0, pinhole: None };

    #[test]
    fn in_focus_it_is_airy_s_disc_and_on_the_axis_a_squared_sinc() {
        let psf = AIR.psf([2000.0, 150.0, 150.0], [20, 0, 20]);
        let airy = |v: f32| (2.0 * libm::j1f(v) / v).powi(2);
        let across: Vec<f32> = (1..=20).map(|i| airy(TAU / 500.0 * 0.2 * 150.0 * i as f32)).collect();
        assert_close(&(21..41).map(|x| psf[[20, 0, x]]).collect::<Vec<_>>(), &across, 0.005);
        let sinc = |u: f32| (u.sin() / u).powi(2);
        let along: Vec<f32> = (1..=20).map(|i| sinc(PI / 500.0 * (1.0 - 0.96f32.sqrt()) * 2000.0 * i as f32)).collect();
        assert_close(&(21..41).map(|z| psf[[z, 0, 20]]).collect::<Vec<_>>(), &along, 0.005);
    }

    #[test]
    fn a_widefield_slice_has_the_same_light_at_any_depth_on_fine_and_on_coarse_pixels() {
        for pixel in [80.0, 300.0] {
            let psf = Lens { na: 1.2, index: 1.33, ..AIR }.psf([250.0, pixel, pixel], [4, 64, 64]);
            assert_close(&psf.parts().map(|slice| slice.sum()).collect::<Vec<_>>(), &[psf.part(4).sum(); 9], 0.02);
        }
    }

    #[test]
    fn a_closed_pinhole_multiplies_two_psfs_and_an_open_one_still_cuts_out_the_haze() {
        let psf = |lens: Lens| lens.psf([5000.0, 200.0, 200.0], [10, 40, 40]);
        let product = psf(AIR) * psf(Lens { wavelength: EXCITATION * 500.0, ..AIR });
        assert_close(&psf(Lens { pinhole: Some(0.01), ..AIR }).values(), &product.values(), 0.005);
        let open = psf(Lens { pinhole: Some(1.0), ..AIR });
        assert!(open.part(0).sum() < 0.05 * open.part(10).sum());
    }
}
