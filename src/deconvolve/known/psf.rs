//! A point-spread function as users have it: of any size, scale and offset.

use super::beads;
use crate::error::{Error, Result, require};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, Layout, Signal, Source, Stack, Volumes, describe, read_all, stats};
use crate::noise::Noise;

/// The most values in a PSF's file, flat or of three axes; and the longest that its support may be in one dimension and in two.
const MOST_VALUES: usize = 1 << 24;
const MOST_VOXELS: usize = 1 << 26;
const LONGEST: [usize; 2] = [65_537, 513];

/// Light has a sum. A filter whose sum is under this share of its size is a wavelet, and has lost the
/// background that would have to be given back.
const LEAST_SUM: f32 = 0.1;

/// The colours of a PSF that was saved as a picture agree to this share of its peak, JPEG's errors included.
const SAME_COLOURS: f32 = 0.05;

/// A PSF's tails fall by far more than this share over the outer quarter of its box. An offset does not.
const FLAT: f32 = 0.1;

/// Voxels whose sizes differ by less than this share are alike.
const SAME_SIZE: f32 = 0.02;

/// A known blur of one to three axes: odd-sized, with its origin in the middle, and of sum 1.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Psf {
    /// One, or for a z-stack one for each channel.
    channels: Vec<Sampled>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Sampled {
    #[serde(with = "crate::frames::packed")]
    taps: Array,
    /// As [`Calibration::voxel`](crate::frames::Calibration::voxel).
    voxel: [Option<f32>; 3],
}

impl Psf {
    /// The PSF in a source of one trace or picture, whose origin is its centre, `length / 2` along each axis; or in a
    /// z-stack of one bead, whose origin is its peak. A constant under it is taken off, and with it the noise around it.
    ///
    /// # Errors
    /// If it is empty, not finite, too large or of another rank, or has no sum.
    pub fn new(source: &dyn Source) -> Result<Self> {
        let (stack, shape) = (Stack::planes(source, 2)?, describe(&source.layout().shape));
        if stack.count() > 1 {
            return Self::measured(source);
        }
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
        Ok(Self::one(&taps / taps.sum()))
    }

    fn measured(source: &dyn Source) -> Result<Self> {
        let (layout, shape) = (source.layout(), describe(&source.layout().shape));
        require!(layout.size() <= MOST_VOXELS, "the PSF of {shape} is over the limit of {MOST_VOXELS} values; crop it");
        let (voxel, axes) = (layout.notes.calibration.voxel(), layout.axes_of_rank(3).with_depth());
        let source = Signal::new(read_all(source)?, Layout { axes: Some(axes), ..layout });
        let volumes =
            Volumes::new(&source).ok().filter(|volumes| volumes.count() == Volumes::channels_of(&volumes.layout));
        let volumes = volumes.ok_or_else(|| {
            Error::Data(format!("the PSF is {shape}, but it must be one trace, one picture or one z-stack"))
        })?;
        let of_channel = |channel: usize| {
            let stack = volumes.read(channel, &volumes.extent().map(|length| 0..length))?;
            require!(!stack.has_gaps(), "the PSF holds NaN; every value must be a finite number");
            let taps = trimmed(&beads::centred(&stack)?);
            Ok(Sampled { taps: &taps / taps.sum(), voxel })
        };
        Ok(Self { channels: (0..volumes.count()).map(of_channel).collect::<Result<_>>()? })
    }

    /// From values that are centred already, on the input's own voxels.
    pub(super) fn centred(channels: Vec<Array>) -> Self {
        Self { channels: channels.into_iter().map(|taps| Sampled { taps, voxel: [None; 3] }).collect() }
    }

    fn one(taps: Array) -> Self {
        Self::centred(vec![taps])
    }

    /// With another's channels after its own.
    ///
    /// # Errors
    /// Unless both have three axes.
    pub fn and(mut self, other: Self) -> Result<Self> {
        require!(
            [&self, &other].iter().all(|psf| psf.taps().ndim() == 3),
            "only a z-stack takes a PSF for each channel"
        );
        self.channels.extend(other.channels);
        Ok(self)
    }

    /// The PSF as it applies to an array of this layout. A single row or column blurs traces too. A z-stack's is brought
    /// to its voxel size, if both are known, and is cut to what matters in it.
    ///
    /// # Errors
    /// If the array does not have the PSF's rank.
    pub fn for_layout(&self, layout: &Layout) -> Result<Self> {
        if self.taps().ndim() == 3 {
            return self.for_volumes(layout);
        }
        let (rank, axes) = (self.taps().ndim(), layout.axes_of_rank(self.taps().ndim()));
        let wanted = if axes.has_pictures() { 2 } else { 1 };
        if wanted == 1 && self.taps().shape().contains(&self.taps().len()) {
            return Ok(Self::one(self.taps().clone().reshaped(&[self.taps().len()])));
        }
        let [own, other] = [rank, wanted].map(|rank| ["one axis", "two axes"][rank - 1]);
        require!(
            rank == wanted,
            "the PSF has {own}, but the input of {} ({axes}) needs one of {other}; give such a PSF, or name the input's `axes`",
            describe(&layout.shape)
        );
        Ok(self.clone())
    }

    fn for_volumes(&self, layout: &Layout) -> Result<Self> {
        let (extent, channels, own) = (Volumes::extent_of(layout)?, Volumes::channels_of(layout), self.channels.len());
        require!(
            own == 1 || own == channels,
            "there are {own} PSFs or wavelengths, but it has {channels} channels; give one, or one for each"
        );
        let fit = |Sampled { taps, voxel }: &Sampled| {
            let ratio = |axis: usize| {
                Some(layout.notes.calibration.voxel()[axis]? / voxel[axis]?)
                    .filter(|ratio| (ratio - 1.0).abs() > SAME_SIZE)
            };
            beads::fitted(taps, [0, 1, 2].map(|axis| ratio(axis).unwrap_or(1.0)), extent)
        };
        let fitted: Vec<Array> = self.channels.iter().map(fit).collect();
        let shape = [0, 1, 2].map(|axis| fitted.iter().map(|own| own.shape()[axis]).max().unwrap_or(1));
        Ok(Self::centred(fitted.iter().map(|own| own.at_origin(&shape).around_origin(&shape)).collect()))
    }

    /// Its values; those of the first channel, if each has its own.
    pub fn taps(&self) -> &Array {
        self.of_channel(0)
    }

    /// The values that blur one of a z-stack's channels.
    pub fn of_channel(&self, channel: usize) -> &Array {
        &self.channels[channel % self.channels.len()].taps
    }

    /// How many channels have their own.
    pub fn channels(&self) -> usize {
        self.channels.len()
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
        let taps = (0..self.taps().ndim()).fold(self.taps().clone(), along);
        Self::one(&taps / Some(taps.sum()).filter(|sum| sum.is_normal()).unwrap_or(1.0))
    }

    /// The same turned by half a circle, which is correlation in place of convolution.
    pub(super) fn turned(&self) -> Self {
        Self::one(self.taps().resampled(self.taps().shape(), |axis, i| self.taps().shape()[axis] - 1 - i))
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
            let found = Psf::new(&given).unwrap().taps().clone();
            assert_close(&found.at_origin(&[256, 256]).values(), &expected.at_origin(&[256, 256]).values(), tolerance);
        }
    }

    #[test]
    fn a_narrowed_bell_is_a_narrower_bell() {
        assert_close(&Psf::one(bell(61, 6.0)).narrowed(0.8).taps().values(), &bell(61, 4.8).values(), 0.01);
    }

    #[test]
    fn a_psf_that_fills_its_box_has_no_offset() {
        let line = |values: &[f32]| Array::new(&[values.len()], values.to_vec());
        let shapes =
            [bell(5, 1.0), bell(21, 5.0), Array::ones(vec![5, 5]), Array::ones(vec![1, 9]), line(&[1.0, 2.0, 1.0])];
        for given in shapes.into_iter().chain([line(&[0.95, 1.0, 1.0, 1.0, 0.95]), line(&[3.0])]) {
            assert_close(&Psf::new(&given).unwrap().taps().clone().values(), &(&given / given.sum()).values(), 1e-6);
        }
    }
}
