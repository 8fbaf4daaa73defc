//! A point-spread function as users have it: of any size, scale and offset.

use crate::error::{Result, require};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, Layout, Source, Stack, describe, stats};
use crate::noise::Noise;

/// The most values in a PSF's file, and the longest that its support may be in one dimension and in two.
const MOST_VALUES: usize = 1 << 24;
const LONGEST: [usize; 2] = [65_537, 513];

/// Light has a sum. A filter whose sum is under this share of its size is a wavelet, and has lost the
/// background that would have to be given back.
const LEAST_SUM: f32 = 0.1;

/// The colours of a PSF that was saved as a picture agree to this share of its peak, JPEG's errors included.
const SAME_COLOURS: f32 = 0.05;

/// A PSF's tails fall by far more than this share over the outer quarter of its box. An offset does not.
const FLAT: f32 = 0.1;

/// A known blur of one or two axes: odd-sized, with its origin in the middle, and of sum 1.
#[derive(Clone, Debug)]
pub struct Psf(Array);

impl Psf {
    /// The PSF in a source of one trace or picture. Its origin is its centre, `length / 2` along each axis. A
    /// constant under it is taken off, and with it the noise around it.
    ///
    /// # Errors
    /// If it is empty, not finite, too large or of another rank, or has no sum.
    pub fn new(source: &dyn Source) -> Result<Self> {
        let (stack, shape) = (Stack::planes(source, 2)?, describe(&source.layout().shape));
        require!(stack.count() == 1, "the PSF is {shape}, but it must be one trace or one picture, of one axis or two");
        require!(stack.size() <= MOST_VALUES, "the PSF of {shape} is over the limit of {MOST_VALUES} values; crop it");
        let colours = stack.read(0..1)?.part(0);
        require!(!colours.has_gaps(), "the PSF holds NaN; every value must be a finite number");
        let (grey, peak) = (colours.mean_part(), stats::extremes(&colours.abs().values()).1);
        require!(peak > 0.0, "the PSF is empty: all its values are zero");
        require!(
            (&colours - &grey).iter().all(|difference| difference.abs() <= SAME_COLOURS * peak),
            "the PSF's {} colours differ; give a grey one, and restore the colours one by one if their blurs do",
            stack.channels()
        );
        let taps = trimmed(&without_offset(grey / peak));
        require!(
            taps.sum().abs() > LEAST_SUM * taps.abs().sum(),
            "the PSF's values sum to about zero, as a wavelet's do; to find events under such a pulse, give it as `common`"
        );
        let longest = LONGEST[taps.ndim() - 1];
        require!(
            taps.shape().iter().all(|&side| side <= longest),
            "the PSF reaches over {}, and the limit is {longest} a side; crop it",
            describe(taps.shape())
        );
        Ok(Self(&taps / taps.sum()))
    }

    /// The PSF as it applies to an array of this layout. A single row or column blurs traces too.
    ///
    /// # Errors
    /// If the array does not have the PSF's rank.
    pub fn for_layout(&self, layout: &Layout) -> Result<Self> {
        let (rank, axes) = (self.0.ndim(), layout.axes_of_rank(self.0.ndim()));
        let wanted = if axes.has_pictures() { 2 } else { 1 };
        if wanted == 1 && self.0.shape().contains(&self.0.len()) {
            return Ok(Self(self.0.clone().reshaped(&[self.0.len()])));
        }
        let [own, other] = [rank, wanted].map(|rank| ["one axis", "two axes"][rank - 1]);
        require!(
            rank == wanted,
            "the PSF has {own}, but the input of {} ({axes}) needs one of {other}; give such a PSF, or name the input's `axes`",
            describe(&layout.shape)
        );
        Ok(self.clone())
    }

    /// Its values.
    pub fn taps(&self) -> &Array {
        &self.0
    }

    /// The same shrunk about its origin to this `scale`, by linear interpolation along each axis.
    pub(super) fn narrowed(&self, scale: f32) -> Self {
        let along = |taps: Array, axis: usize| {
            let centre = (taps.shape()[axis] / 2) as f32;
            Array::from_fn(taps.shape(), |at| {
                let place = centre + (at[axis] as f32 - centre) / scale;
                let share = |i: f32| {
                    let tap =
                        taps.get(&[&at[..axis], &[i as usize], &at[axis + 1..]].concat()[..]).filter(|_| i >= 0.0);
                    tap.map_or(0.0, |tap| tap * (1.0 - (place - i).abs()))
                };
                share(place.floor()) + share(place.floor() + 1.0)
            })
        };
        let taps = (0..self.0.ndim()).fold(self.0.clone(), along);
        Self(&taps / Some(taps.sum()).filter(|sum| sum.is_normal()).unwrap_or(1.0))
    }

    /// The same turned by half a circle, which is correlation in place of convolution.
    pub(super) fn turned(&self) -> Self {
        Self(self.0.resampled(self.0.shape(), |axis, i| self.0.shape()[axis] - 1 - i))
    }
}

/// The PSF less the floor that it stands on, if its box shows one; and zero wherever it is lost in that floor's noise.
fn without_offset(psf: Array) -> Array {
    let ring = |depth: &dyn Fn(usize) -> usize| {
        let inward = |at: &[usize]| {
            let axes = at.iter().zip(psf.shape()).filter(|(_, side)| **side > 1);
            axes.map(|(&i, &side)| i.min(side - 1 - i) as isize - depth(side) as isize).min()
        };
        let on_ring = Array::from_fn(psf.shape(), |at| if inward(at) == Some(0) { psf[at] } else { f32::NAN });
        (stats::median(on_ring.iter().copied()), on_ring.seen().sum().max(1.0))
    };
    let ((floor, samples), (inner, _)) = (ring(&|_| 0), ring(&|side| side.div_ceil(8)));
    let (noise, above) = (Noise::of_sample(&psf.values(), psf.shape()).sigma, &psf - floor);
    let height = stats::extremes(&above.abs().values()).1;
    // The universal threshold, which no sample of noise is expected to pass.
    let by_chance = noise * (2.0 * (psf.len() as f32).ln()).sqrt();
    let flat = (inner - floor).abs() <= FLAT * floor.abs().min(height) + by_chance * (2.0 / samples).sqrt();
    if !flat || height <= 2.0 * by_chance {
        return psf;
    }
    let (rank, neighbours) = (psf.ndim(), 3f32.powi(psf.ndim() as i32));
    let significant = box_mean(&above, rank, 1).mapv_into(|mean| f32::from(mean.abs() > by_chance / neighbours.sqrt()));
    above.zip(&box_mean(&significant, rank, 1), |value, near| if near > 0.0 { value } else { 0.0 })
}

/// The smallest odd box around the centre that holds all that is more than rounding.
fn trimmed(psf: &Array) -> Array {
    let (odd, least) = (psf.padded(&psf.shape().iter().map(|side| side | 1).collect::<Vec<_>>()), f32::EPSILON);
    let mut radii = vec![0; odd.ndim()];
    for (at, _) in odd.indexed_iter().filter(|(_, value)| value.abs() > least) {
        radii
            .iter_mut()
            .enumerate()
            .for_each(|(axis, radius)| *radius = at[axis].abs_diff(odd.shape()[axis] / 2).max(*radius));
    }
    odd.resampled(&radii.iter().map(|radius| 2 * radius + 1).collect::<Vec<_>>(), |axis, i| {
        odd.shape()[axis] / 2 - radii[axis] + i
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};

    fn bell(side: usize, width: f32) -> Array {
        let bell = Array::from_fn(&[side, side], |at| {
            (-((at[0].abs_diff(side / 2).pow(2) + at[1].abs_diff(side / 2).pow(2)) as f32) / (2.0 * width * width))
                .exp()
        });
        &bell / bell.sum()
    }

    #[test]
    fn size_scale_offset_and_noise_do_not_change_it() {
        let expected = bell(41, 2.0);
        let noisy = bell(64, 2.0) * 2.5e4 + 100.0 + noise(&[64, 64], 1) * 3.0;
        for (given, tolerance) in [(bell(200, 2.0) * 1e-9, 1e-4), (bell(30, 2.0) * -50.0 + 7.0, 1e-3), (noisy, 0.03)] {
            let found = Psf::new(&given).unwrap().0;
            assert_close(&found.at_origin(&[256, 256]).values(), &expected.at_origin(&[256, 256]).values(), tolerance);
        }
    }

    #[test]
    fn a_narrowed_bell_is_a_narrower_bell() {
        assert_close(&Psf(bell(61, 6.0)).narrowed(0.8).0.values(), &bell(61, 4.8).values(), 0.01);
    }

    #[test]
    fn a_psf_that_fills_its_box_has_no_offset() {
        let line = |values: &[f32]| Array::new(&[values.len()], values.to_vec());
        let shapes =
            [bell(5, 1.0), bell(21, 5.0), Array::ones(vec![5, 5]), Array::ones(vec![1, 9]), line(&[1.0, 2.0, 1.0])];
        for given in shapes.into_iter().chain([line(&[0.95, 1.0, 1.0, 1.0, 0.95]), line(&[3.0])]) {
            assert_close(&Psf::new(&given).unwrap().0.values(), &(&given / given.sum()).values(), 1e-6);
        }
    }
}
