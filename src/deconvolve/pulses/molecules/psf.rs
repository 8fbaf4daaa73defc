//! A PSF at any place between pixels, and at any width.
//!
//! It is a Gaussian, which is exact between pixels however narrow, and a remainder, which is interpolated.

use std::array::from_fn;
use std::f32::consts::PI;
use std::sync::OnceLock;

use ndarray::Dimension;

use super::region::{Place, Region, in_depth};
use crate::deconvolve::pulses::shape::resized;
use crate::frames::filter::{Tap, box_mean, correlated, cubic, mixed};
use crate::frames::{Array, ArrayExt, stats};

/// The PSF is held this many times finer than the pixels.
const FINER: usize = 4;

/// It is tabulated at so many places along a pixel, in pictures and in volumes, and at logarithms of its width that are this far
/// apart. Between those it is taken to be linear, which errs by under 0.3% of its peak in pictures.
const PHASES: [usize; 2] = [8, 4];
const STRETCH_STEP: f32 = 0.08;

/// The least and the most logarithm of a molecule's width over the PSF's.
pub const STRETCHES: [f32; 2] = [-0.4, 0.72];

/// The PSF ends a pixel beyond where it falls below this share of its peak.
const FAINTEST: f32 = 0.004;

/// The remainder is kept as far as its local power is over this many times its noise's.
const SIGNIFICANT: f32 = 2.5;

/// A Gaussian along the three axes.
#[derive(Clone, Copy, Debug)]
struct Bell {
    height: f32,
    centre: Place,
    widths: [f32; 3],
}

impl Bell {
    /// The nearest one, by moments that are weighted by the one so far.
    fn of(samples: &Array) -> Self {
        let (region, values) = (Region::whole(samples.shape()), samples.values());
        let first = Self { height: 1.0, centre: region.place(stats::argmax(values.iter().copied())), widths: [1.5; 3] };
        let bell = (0..25).fold(first, |bell, _| {
            // The Gaussian's own moments are taken on the same samples, which for a narrow one are not its integral's.
            let own = bell.sampled(samples.shape(), 1).into_values();
            let [(mean, variance), (own_mean, own_variance)] = [&values[..], &own].map(|values| {
                let weights: Vec<f32> = values.iter().zip(&own).map(|(value, own)| value.max(0.0) * own).collect();
                let total = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
                let average = |of: &dyn Fn(Place) -> f32| {
                    weights.iter().enumerate().map(|(i, weight)| weight * of(region.place(i))).sum::<f32>() / total
                };
                let mean: Place = from_fn(|axis| average(&|at| at[axis]));
                (mean, from_fn::<f32, 3, _>(|axis| average(&|at| (at[axis] - mean[axis]).powi(2))))
            });
            let centre = from_fn(|axis| bell.centre[axis] + mean[axis] - own_mean[axis]);
            let widths = from_fn(|axis| {
                (bell.widths[axis].powi(2) + 2.0 * (variance[axis] - own_variance[axis])).max(0.16).sqrt()
            });
            Self { centre, widths, ..bell }
        });
        let unit = bell.sampled(samples.shape(), 1).into_values();
        Self { height: (stats::dot(&values, &unit) / stats::dot(&unit, &unit)) as f32, ..bell }
    }

    fn at(&self, at: Place) -> f32 {
        self.height
            * (-(0..3).map(|axis| ((at[axis] - self.centre[axis]) / self.widths[axis]).powi(2)).sum::<f32>().min(60.0)
                / 2.0)
                .exp()
    }

    /// On a grid of this `shape` that is so many times `finer` than the pixels.
    fn sampled(&self, shape: &[usize], finer: usize) -> Array {
        let region = Region::whole(shape);
        Array::new(shape, (0..region.size()).map(|i| self.at(region.place(i).map(|at| at / finer as f32))).collect())
    }
}

/// The `values` without what alternates from one sample to the next, and with all that is much slower.
pub fn without_ripple(values: Array) -> Array {
    const TAPS: [f32; 7] = [1.0 / 64.0, -6.0 / 64.0, 15.0 / 64.0, 44.0 / 64.0, 15.0 / 64.0, -6.0 / 64.0, 1.0 / 64.0];
    (0..values.ndim()).fold(values, |values, axis| correlated(&values, axis, &TAPS))
}

/// The `values` along an `axis` at so many places, by Lanczos's window.
pub fn interpolated(values: &Array, axis: usize, count: usize, place: impl Fn(usize) -> f32) -> Array {
    const LOBES: f32 = 4.0;
    let sinc = |x: f32| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let taps = |to: usize| {
        let at = place(to);
        let near = (at - LOBES).ceil() as usize..values.shape()[axis].min((at + LOBES).ceil() as usize);
        near.map(move |from| Tap { to, from, weight: sinc(at - from as f32) * sinc((at - from as f32) / LOBES) })
    };
    mixed(values, axis, count, &(0..count).flat_map(taps).collect::<Vec<_>>())
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Psf {
    /// Of odd sides and sum 1, for a molecule on the middle sample.
    #[serde(with = "crate::frames::packed")]
    pub samples: Array,
    /// The nearest Gaussian's deviations along the three axes.
    pub widths: [f32; 3],
    #[serde(with = "crate::frames::packed")]
    fine: Array,
    /// The PSF and its derivatives by the stretch and along each axis, one after another; computed when first needed.
    #[serde(serialize_with = "length", deserialize_with = "empty")]
    table: Table,
}

type Table = Vec<OnceLock<Vec<f32>>>;

/// Of the table, only its length is sent to another process.
fn length<S: serde::Serializer>(table: &Table, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(table.len() as u64)
}

fn empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Table, D::Error> {
    serde::Deserialize::deserialize(deserializer).map(|length| vec![OnceLock::new(); length])
}

impl Psf {
    pub fn new(samples: &Array) -> Self {
        let samples = samples / samples.sum();
        let (bell, rank) = (Bell::of(&samples), samples.ndim());
        let remainder = (0..rank).rev().fold(&samples - bell.sampled(samples.shape(), 1), |values, axis| {
            interpolated(&values, axis, (samples.shape()[axis] - 1) * FINER + 1, |i| i as f32 / FINER as f32)
        });
        let entries = PHASES[rank - 2].pow(rank as u32) * (Self::level(STRETCHES[1]) + 1);
        Self {
            fine: bell.sampled(remainder.shape(), FINER) + remainder,
            widths: bell.widths,
            samples,
            table: vec![OnceLock::new(); entries],
        }
    }

    /// From `samples` whose errors have these `variances`. It is a Gaussian as far as they cannot tell otherwise, and has these
    /// `sides`, or those that it needs.
    pub fn denoised(samples: &Array, variances: &Array, sides: Option<&[usize]>) -> Self {
        // A pedestal cannot be told from the background, so the rim is taken to be dark.
        let on_rim = |at: &[usize]| at.iter().zip(samples.shape()).any(|(&i, side)| i == 0 || i + 1 == *side);
        let pedestal =
            stats::median(samples.indexed_iter().filter(|(at, _)| on_rim(at.slice())).map(|(_, &value)| value));
        let samples = &(samples - pedestal);
        let (rank, bell) = (samples.ndim(), Bell::of(samples));
        let smooth = bell.sampled(samples.shape(), 1);
        // Pixels do not sample so narrow a PSF fully. Its finest ripple cannot be interpolated, and is left to the Gaussian.
        let narrow = bell.widths[1].min(bell.widths[2]) < 1.0;
        let remainder = if narrow { without_ripple(samples - &smooth) } else { samples - &smooth };
        let gains = box_mean(&(remainder.pow2() / variances), rank, 1)
            .mapv_into(|power| (1.0 - (SIGNIFICANT / power).powi(2)).max(0.0));
        let kept = (smooth + remainder * gains).mapv_into(|value| value.max(0.0));
        let needed = |axis: usize| {
            let lit = kept.indexed_iter().filter(|(_, value)| **value > FAINTEST * bell.height);
            (2 * lit.map(|(at, _)| at[axis].abs_diff(kept.shape()[axis] / 2)).fold(1, usize::max) + 3)
                .min(kept.shape()[axis])
        };
        let sides = sides.map_or_else(|| (0..rank).map(needed).collect(), <[usize]>::to_vec);
        Self::new(&resized(&kept, &sides))
    }

    pub fn rank(&self) -> usize {
        self.samples.ndim()
    }

    /// Those of the three axes that it has.
    pub fn axes(&self) -> std::ops::Range<usize> {
        3 - self.rank()..3
    }

    /// Its deviation across the picture.
    pub fn sigma(&self) -> f32 {
        (self.widths[1] * self.widths[2]).sqrt()
    }

    /// The square of the distance between two places, in its deviations.
    pub fn distance(&self, a: Place, b: Place) -> f32 {
        (0..3).map(|axis| ((a[axis] - b[axis]) / self.widths[axis]).powi(2)).sum()
    }

    fn level(stretch: f32) -> usize {
        ((stretch - STRETCHES[0]) / STRETCH_STEP + 0.5) as usize
    }

    /// The samples that a molecule lights.
    pub fn region(&self, at: Place) -> Region {
        let shape = in_depth(self.samples.shape());
        Region { corner: from_fn(|axis| (at[axis] + 0.5).floor() as isize - (shape[axis] / 2) as isize), shape }
    }

    /// The PSF, `stretch`ed by that logarithm and then moved by an `offset`.
    fn moved(&self, offset: Place, stretch: f32) -> Array {
        let shrink = (-stretch).exp();
        let along = |values: &Array, axis: usize| {
            let (side, last) = (self.samples.shape()[axis], self.fine.shape()[axis] - 1);
            let taps = |to: usize| {
                let middle = (side / 2) as f32;
                let at = ((to as f32 - middle - offset[3 - self.rank() + axis]) * shrink + middle) * FINER as f32;
                let sources = (at.floor() as isize - 1..).zip(cubic(at - at.floor()));
                // Beyond its last sample it fades within a pixel.
                sources.map(move |(from, weight)| {
                    let inside = from.clamp(0, last as isize);
                    let fade = (1.0 - from.abs_diff(inside) as f32 / FINER as f32).max(0.0);
                    Tap { to, from: inside as usize, weight: weight * shrink * fade }
                })
            };
            let mut all = Vec::with_capacity(4 * side);
            (0..side).for_each(|to| all.extend(taps(to)));
            mixed(values, axis, side, &all)
        };
        (1..self.rank()).fold(along(&self.fine, 0), |values, axis| along(&values, axis))
    }

    /// Writes the `light` of one photon on its [`region`](Self::region), and returns its derivatives: by the stretch, and along each
    /// axis.
    #[inline(always)]
    pub fn render(&self, at: Place, stretch: f32, light: &mut Vec<f32>) -> &[f32] {
        let (phases, level, size) = (PHASES[self.rank() - 2], Self::level(stretch), self.samples.len());
        let (mut index, mut offset, mut rest) = (level, [0.0; 3], [0.0; 4]);
        let tabulated = STRETCHES[0] + level as f32 * STRETCH_STEP;
        rest[0] = stretch - tabulated;
        for (axis, rest) in self.axes().zip(&mut rest[1..]) {
            let within = at[axis] + 0.5 - (at[axis] + 0.5).floor();
            let phase = ((within * phases as f32) as usize).min(phases - 1);
            offset[axis] = (phase as f32 + 0.5) / phases as f32 - 0.5;
            (index, *rest) = (index * phases + phase, within - 0.5 - offset[axis]);
        }
        let (value, slopes) = self.table[index].get_or_init(|| self.entry(offset, tabulated)).split_at(size);
        light.clear();
        light.extend_from_slice(value);
        for (slopes, rest) in slopes.chunks_exact(size).zip(rest) {
            light.iter_mut().zip(slopes).for_each(|(light, slope)| *light += rest * slope);
        }
        slopes
    }

    fn entry(&self, offset: Place, stretch: f32) -> Vec<f32> {
        const STEP: f32 = 0.02;
        let slope = |at: &dyn Fn(f32) -> Array| (at(STEP) - at(-STEP)) / (2.0 * STEP);
        let along = self
            .axes()
            .map(|axis| slope(&|step| self.moved(from_fn(|i| offset[i] + step * f32::from(i == axis)), stretch)));
        [self.moved(offset, stretch), slope(&|step| self.moved(offset, stretch + step))]
            .into_iter()
            .chain(along)
            .flat_map(Array::into_values)
            .collect()
    }

    /// The PSF at another width.
    pub fn stretched(&self, stretch: f32) -> Array {
        self.moved([0.0; 3], stretch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_and_a_lopsided_psf_and_their_slopes_are_right_between_pixels() {
        for (width, lobe) in [(0.8, 0.0), (1.3, 0.3)] {
            let shape = |y: f32, x: f32| {
                let bump = |shift: f32| (-((y - shift).powi(2) + (x + shift).powi(2)) / (2.0 * width * width)).exp();
                (bump(0.0) + lobe * bump(1.7)) / (2.0 * PI * width * width * (1.0 + lobe))
            };
            let truth = |[stretch, y, x]: [f32; 3]| {
                let shrink = (-stretch).exp();
                Array::from_fn(&[17, 17], |at| {
                    shrink * shrink * shape((at[0] as f32 - 8.0 - y) * shrink, (at[1] as f32 - 8.0 - x) * shrink)
                })
            };
            let (psf, mut light, own) = (Psf::new(&truth([0.0; 3])), Vec::new(), [0.1, 0.3, -0.45]);
            let slopes = psf.render([0.0, 20.0 + own[1], 7.0 + own[2]], own[0], &mut light);
            let error = (Array::new(&[17, 17], light) - truth(own)).abs();
            assert!(stats::extremes(&error.values()).1 < 0.006 * shape(0.0, 0.0), "{width}");
            for (parameter, slopes) in slopes.chunks(17 * 17).enumerate() {
                let [less, more] =
                    [-0.01, 0.01].map(|step| truth(from_fn(|i| own[i] + step * f32::from(i == parameter))));
                let expected = ((more - less) / 0.02).into_values();
                assert!(
                    stats::mean_squared_error(slopes, &expected).sqrt() < 0.12 * f64::from(stats::rms(&expected)),
                    "{width} {parameter}"
                );
            }
        }
    }
}
