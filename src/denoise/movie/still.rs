//! A scene that stays in place: its mean goes through the network, and its changes through overlapping
//! [blocks](super::block) in which the noise has been made white and even.

use std::f32::consts::PI;

use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayView3, ArrayViewD, ArrayViewMutD, Axis, Zip, s};
use rayon::prelude::*;

use super::block::{Block, Faint, SIDE, by_chance, power_in_time};
use super::wavelets::Wavelets;
use crate::compute::linalg::cosine;
use crate::denoise::refine::Denoiser;
use crate::error::Result;
use crate::frames::filter::{filled, gaussian_blurred, gaussian_mean};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{BANDS, Grain, Noise};

/// The blocks along each axis from which the noise's spectrum and the faint changes' are learnt.
const SURVEYED: usize = 7;

/// Differences in time measure the noise better than one frame can, unless things move. So they may correct the
/// level, overall and again in each block, by no more than this factor.
const CORRECTION: f32 = 1.5;

/// The tallest pulse makes a moment of a block this many times as noisy.
const TALLEST: f32 = 2.0;

/// The fast cosines' power may be this many times the noise's. What is more is detail that moves, and would be lost.
const TOLERATED: f32 = 1.3;

/// What is known of a part of a movie before it is denoised.
pub struct Still {
    /// `[channels, height, width]`: each pixel's mean, and the moments at which it is not missing.
    mean: Array,
    counts: Array,
    channels: Vec<Channel>,
}

struct Channel {
    whitening: Whitening,
    faint: Faint,
    /// The share of the noise's variance that would be left as error.
    kept: f32,
}

/// How one channel's changes become time courses with white noise of level 1.
struct Whitening {
    index: usize,
    /// Of each pixel: its mean, and the level of noise there.
    mean: Array2<f32>,
    levels: Array2<f32>,
    /// The cosine basis, by frequency and then position; the cosines from slow to fast; and the noise in each.
    basis: Array2<f32>,
    order: Vec<usize>,
    spectrum: Array1<f32>,
    wavelets: Wavelets,
}

impl Still {
    /// Looks at `frames` `[moments, channels, height, width]`.
    pub fn survey(frames: &ArrayViewD<f32>, noise: &Noise) -> Self {
        let [mut sums, mut counts] = [(); 2].map(|()| Array::zeros(&frames.shape()[1..]));
        // Sums about a first frame stay exact on a large offset.
        let first = filled(frames.index_axis(Axis(0), 0).to_owned(), 2);
        for frame in frames.outer_iter() {
            Zip::from(&mut sums).and(&mut counts).and(&frame).and(&first).for_each(|sum, count, &value, first| {
                *sum += if value.is_nan() { 0.0 } else { value - first };
                *count += f32::from(!value.is_nan());
            });
        }
        let mean = sums / &counts + first;
        let channels = filled(mean.clone(), 2)
            .parts()
            .enumerate()
            .map(|(index, mean)| Channel::survey(frames, index, mean, noise))
            .collect();
        Self { mean, counts, channels }
    }

    /// Whether even the mean shows nothing but noise.
    pub fn is_featureless(&self) -> bool {
        Noise::estimate(std::slice::from_ref(&self.mean)).featureless
    }

    /// The share of the noise's variance that would be left as error in the changes.
    pub fn kept(&self) -> f32 {
        stats::mean(&self.channels.iter().map(|channel| channel.kept).collect::<Vec<_>>())
    }

    /// Denoises the same `frames` in place.
    pub fn denoise(&self, frames: &mut ArrayViewMutD<f32>, noise: &Noise, denoiser: Denoiser) -> Result<()> {
        let mut share = self.counts.mapv(|count| count.max(1.0).sqrt().recip());
        for (mut share, channel) in share.outer_iter_mut().zip(&self.channels) {
            share *= channel.whitening.correction(noise);
        }
        let mean = denoiser.with_levels(&self.mean, noise, &share)?;
        for (channel, mean) in self.channels.iter().zip(mean.parts()) {
            channel.denoise(frames, &plane(mean), noise, denoiser)?;
        }
        denoiser.context.advance(frames.shape()[0])
    }
}

fn plane(picture: Array) -> Array2<f32> {
    picture.into_dimensionality().expect("a picture has two axes")
}

/// Where the blocks begin along an axis: half a block apart, and the last at its end.
fn corners(length: usize) -> Vec<usize> {
    (0..length - SIDE).step_by(SIDE / 2).chain([length - SIDE]).collect()
}

impl Channel {
    fn survey(frames: &ArrayViewD<f32>, index: usize, mean: Array, noise: &Noise) -> Self {
        let moments = frames.shape()[0];
        let mut whitening = Whitening::new(index, mean, moments, noise);
        let [tops, lefts] = [2, 3].map(|axis| {
            let apart = frames.shape()[axis] / SIDE;
            (0..apart.min(SURVEYED)).map(|i| (2 * i + 1) * apart / (2 * apart.min(SURVEYED)) * SIDE).collect::<Vec<_>>()
        });
        let of_corner = |(&top, &left): (&usize, &usize)| {
            whitening.courses(whitening.changes(frames, top, left..left + SIDE).view(), [top, left], noise).0
        };
        let places: Vec<_> = tops.iter().flat_map(|top| lefts.iter().map(move |left| (top, left))).collect();
        let courses: Vec<Array2<f32>> = places.into_par_iter().map(of_corner).collect();
        let fast = stats::mean(
            &courses.iter().map(|own| step_power(own.slice(s![SIDE * SIDE / 2.., ..]))).collect::<Vec<_>>(),
        );
        let moving = if noise.character.correlated { 0.0 } else { (fast - TOLERATED).max(0.0) };
        whitening.learn_spectrum(&courses, noise.bands(index));

        let wavelets = &whitening.wavelets;
        let blocks: Vec<Block> =
            courses.into_par_iter().map(|courses| Block::new(whitening.whitened(courses).0, wavelets)).collect();
        let powers: Vec<_> = blocks.par_iter().map(|block| block.powers(wavelets)).collect();
        let faint = Faint::new(&powers, wavelets, moments);
        let kept = blocks.iter().zip(&powers).map(|(block, powers)| block.kept(powers, &faint, wavelets));
        Self { kept: stats::mean(&kept.collect::<Vec<_>>()) + moving, whitening, faint }
    }

    /// Works down the frames, a row of blocks at a time, and overwrites what no later row needs.
    fn denoise(
        &self,
        frames: &mut ArrayViewMutD<f32>,
        mean: &Array2<f32>,
        noise: &Noise,
        denoiser: Denoiser,
    ) -> Result<()> {
        let (whitening, moments, (height, width)) = (&self.whitening, frames.shape()[0], mean.dim());
        let bell = Array1::from_shape_fn(SIDE, |i| (PI * (i + 1) as f32 / (SIDE + 1) as f32).sin().powi(2));
        let (tops, lefts) = (corners(height), corners(width));
        let [down, across] = [(&tops, height), (&lefts, width)].map(|(corners, length)| {
            let mut total = Array1::<f32>::zeros(length);
            corners.iter().for_each(|&corner| total.slice_mut(s![corner..corner + SIDE]).scaled_add(1.0, &bell));
            total
        });
        // Rows are kept at their number modulo a block's side.
        let mut sums = Array3::<f32>::zeros([SIDE, width, moments]);
        for (i, &top) in tops.iter().enumerate() {
            let changes = whitening.changes(&frames.view(), top, 0..width);
            let of_block = |&left: &usize| {
                let (courses, in_time) =
                    whitening.courses(changes.slice(s![.., left..left + SIDE, ..]), [top, left], noise);
                let (white, level) = whitening.whitened(courses);
                let clean = Block::new(white, &whitening.wavelets).denoised(&self.faint, &whitening.wavelets);
                whitening.pixels(&clean, &(in_time * level))
            };
            let blocks: Vec<Array3<f32>> = lefts.par_iter().map(of_block).collect();
            sums.outer_iter_mut().enumerate().collect::<Vec<_>>().into_par_iter().for_each(|(slot, mut row)| {
                let y = (slot + SIDE - top % SIDE) % SIDE;
                for (block, left) in blocks.iter().zip(&lefts) {
                    (0..SIDE)
                        .for_each(|x| row.row_mut(left + x).scaled_add(bell[y] * bell[x], &block.slice(s![y, x, ..])));
                }
            });
            let done = top..tops.get(i + 1).copied().unwrap_or(height);
            let mut own = frames.slice_mut(s![.., whitening.index, done.clone(), ..]);
            own.axis_iter_mut(Axis(1)).zip(done.clone()).collect::<Vec<_>>().into_par_iter().for_each(
                |(mut row, y)| {
                    let scale = &whitening.levels.row(y) / &across / down[y];
                    for (line, sums) in row.rows_mut().into_iter().zip(sums.slice(s![y % SIDE, .., ..]).columns()) {
                        Zip::from(line)
                            .and(sums)
                            .and(&scale)
                            .and(mean.row(y))
                            .for_each(|value, sum, scale, mean| *value = mean + sum * scale);
                    }
                },
            );
            done.for_each(|y| sums.index_axis_mut(Axis(0), y % SIDE).fill(0.0));
            denoiser.context.proceed()?;
        }
        Ok(())
    }
}

impl Whitening {
    fn new(index: usize, mean: Array, moments: usize, noise: &Noise) -> Self {
        let levels = plane(gaussian_mean(&mean, 2, 1.0).mapv_into(|value| noise.level(index, value)));
        let mut order: Vec<usize> = (0..SIDE * SIDE).collect();
        order.sort_by_key(|cosine| (cosine / SIDE).pow(2) + (cosine % SIDE).pow(2));
        let basis = Array2::from_shape_fn([SIDE; 2], |(frequency, position)| cosine(position, frequency, SIDE));
        Self {
            index,
            mean: plane(mean),
            levels,
            basis,
            order,
            spectrum: Array1::ones(SIDE * SIDE),
            wavelets: Wavelets::new(moments),
        }
    }

    /// `[SIDE rows from the top, columns, moments]`, about the mean and in noise levels; 0 where missing.
    fn changes(&self, frames: &ArrayViewD<f32>, top: usize, columns: std::ops::Range<usize>) -> Array3<f32> {
        let mut changes = Array3::zeros([SIDE, columns.len(), frames.shape()[0]]);
        changes.outer_iter_mut().zip(top..).collect::<Vec<_>>().into_par_iter().for_each(|(mut row, y)| {
            let lines = frames.slice(s![.., self.index, y, columns.clone()]);
            for ((course, values), x) in row.rows_mut().into_iter().zip(lines.columns()).zip(columns.clone()) {
                let (mean, scale) = (self.mean[[y, x]], self.levels[[y, x]].recip());
                Zip::from(course).and(values).for_each(|change, value| {
                    *change = Some((value - mean) * scale).filter(|change| change.is_finite()).unwrap_or(0.0);
                });
            }
        });
        changes
    }

    /// The courses `[cosines, moments]` of a block's `changes` at this corner. They are divided by the second: the
    /// level of noise at each moment's brightness, over that at the mean.
    fn courses(&self, changes: ArrayView3<f32>, [top, left]: [usize; 2], noise: &Noise) -> (Array2<f32>, Array1<f32>) {
        let mut across = Array3::zeros(changes.raw_dim());
        for (line, mut cosines) in changes.outer_iter().zip(across.outer_iter_mut()) {
            ndarray::linalg::general_mat_mul(1.0, &self.basis, &line, 0.0, &mut cosines);
        }
        let moments = changes.shape()[2];
        let all = self.basis.dot(&across.to_shape([SIDE, SIDE * moments]).expect("the size is kept"));
        let all = all.to_shape([SIDE * SIDE, moments]).expect("the size is kept");
        let [mean, level] = [&self.mean, &self.levels]
            .map(|all| all.slice(s![top..top + SIDE, left..left + SIDE]).mean().unwrap_or(0.0));
        let brightness = gaussian_blurred(&(&all.row(0) * (level / SIDE as f32) + mean).into_dyn(), 0, 1.0);
        let usual = noise.level(self.index, mean);
        let in_time: Array1<f32> = brightness
            .iter()
            .map(|&value| if usual > 0.0 { noise.level(self.index, value) / usual } else { 1.0 })
            .collect();
        let (mut courses, scale) = (Array2::zeros(all.raw_dim()), in_time.recip());
        for (course, &cosine) in courses.rows_mut().into_iter().zip(&self.order) {
            Zip::from(course).and(all.row(cosine)).and(&scale).for_each(|course, value, scale| *course = value * scale);
        }
        (courses, in_time)
    }

    /// The noise in each cosine, from the steps in time of some blocks' `courses`. Whatever flickers is in those
    /// too, but only in slow cosines. So where one frame shows white noise, it is taken to be the product of what is
    /// seen along each axis at the other's fast cosines, which still finds the blur along a scanner's lines.
    fn learn_spectrum(&mut self, courses: &[Array2<f32>], bands: [f32; BANDS]) {
        let mut steps = Array2::<f32>::zeros([SIDE; 2]);
        for (rank, cosine) in self.order.iter().enumerate() {
            let each = courses.iter().map(|courses| step_power(courses.slice(s![rank..=rank, ..])));
            steps[[cosine / SIDE, cosine % SIDE]] = stats::mean(&each.collect::<Vec<_>>());
        }
        let fast = |part: ndarray::ArrayView<f32, ndarray::IxDyn>| part.mean().unwrap_or(0.0);
        let corner = fast(steps.slice(s![SIDE / 2.., SIDE / 2..]).into_dyn());
        let level = |cosine: &usize| {
            let (down, across) = (cosine / SIDE, cosine % SIDE);
            let product = fast(steps.slice(s![down, SIDE / 2..]).into_dyn())
                * fast(steps.slice(s![SIDE / 2.., across]).into_dyn())
                / corner;
            let found = if bands.iter().all(|&band| band == bands[0]) { product } else { steps[[down, across]] };
            found.sqrt().min(CORRECTION * bands[Grain::band_of([down, across], SIDE)]).max(f32::EPSILON)
        };
        self.spectrum = self.order.iter().map(level).collect();
    }

    /// The `courses` with white noise of level 1, and the block's own level at each moment, by which they were
    /// divided as well.
    fn whitened(&self, mut courses: Array2<f32>) -> (Array2<f32>, Array1<f32>) {
        courses.rows_mut().into_iter().zip(&self.spectrum).for_each(|(mut course, level)| course *= level.recip());
        let fast = courses.slice(s![SIDE * SIDE / 2.., ..]);
        let usual = step_power(fast).sqrt().clamp(CORRECTION.powi(-2), CORRECTION);
        // One tall pulse fills all cosines alike, which nothing that came through a lens does.
        let limit = usual * usual * by_chance(fast.nrows());
        let levels = power_in_time(fast)
            .mapv_into(|power| if power > limit { power.sqrt().min(TALLEST * usual) } else { usual });
        (courses * levels.recip(), levels)
    }

    /// A block's changes `[SIDE, SIDE, moments]` from its white `courses`, whose noise had this level `in_time`.
    fn pixels(&self, courses: &Array2<f32>, in_time: &Array1<f32>) -> Array3<f32> {
        let (moments, mut all) = (courses.ncols(), Array2::zeros(courses.raw_dim()));
        for ((course, &cosine), &level) in courses.rows().into_iter().zip(&self.order).zip(&self.spectrum) {
            Zip::from(all.row_mut(cosine))
                .and(course)
                .and(in_time)
                .for_each(|value, white, scale| *value = white * scale * level);
        }
        let down = self.basis.t().dot(&all.to_shape([SIDE, SIDE * moments]).expect("the size is kept"));
        let (down, mut pixels) =
            (down.to_shape([SIDE, SIDE, moments]).expect("the size is kept"), Array3::zeros([SIDE, SIDE, moments]));
        for (cosines, mut line) in down.outer_iter().zip(pixels.outer_iter_mut()) {
            ndarray::linalg::general_mat_mul(1.0, &self.basis.t(), &cosines, 0.0, &mut line);
        }
        pixels
    }

    /// The level that the steps in time show in the band where noise and detail meet, over the `noise`'s.
    fn correction(&self, noise: &Noise) -> f32 {
        const BAND: usize = 2;
        let in_band = self
            .order
            .iter()
            .zip(&self.spectrum)
            .filter(|(cosine, _)| Grain::band_of([*cosine / SIDE, *cosine % SIDE], SIDE) == BAND);
        stats::rms(&in_band.map(|(_, &level)| level).collect::<Vec<_>>()) / noise.bands(self.index)[BAND]
    }
}

/// The variance of white noise that would give the `courses` their steps from moment to moment.
fn step_power(courses: ArrayView2<f32>) -> f32 {
    let steps = &courses.slice(s![.., 1..]) - &courses.slice(s![.., ..-1]);
    steps.pow2().sum() / (2 * steps.len()) as f32
}
