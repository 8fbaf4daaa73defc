//! Between a movie's changes and [blocks](super::block) with white noise of level 1.

use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayView3, ArrayViewD, Zip, s};
use rayon::prelude::*;

use super::block::{SIDE, by_chance, power_in_time};
use super::wavelets::Wavelets;
use crate::compute::linalg::cosine;
use crate::frames::filter::{gaussian_blurred, gaussian_mean};
use crate::frames::{Array, stats};
use crate::noise::{BANDS, Grain, Noise};

/// Differences in time measure the noise better than one frame can, unless things move. So they may correct the
/// level, overall and again in each block, by no more than this factor.
const CORRECTION: f32 = 1.5;

/// The tallest pulse makes a moment of a block this many times as noisy.
const TALLEST: f32 = 2.0;

/// How one channel's changes become time courses with white noise of level 1.
pub struct Whitening {
    pub index: usize,
    /// Of each pixel: its mean, and the level of noise there.
    mean: Array2<f32>,
    pub levels: Array2<f32>,
    /// The cosine basis, by frequency and then position; the cosines from slow to fast; and the noise in each.
    basis: Array2<f32>,
    order: Vec<usize>,
    spectrum: Array1<f32>,
    pub wavelets: Wavelets,
}

pub fn plane(picture: Array) -> Array2<f32> {
    picture.into_dimensionality().expect("a picture has two axes")
}

impl Whitening {
    pub fn new(index: usize, mean: Array, moments: usize, noise: &Noise) -> Self {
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
    pub fn changes(&self, frames: &ArrayViewD<f32>, top: usize, columns: std::ops::Range<usize>) -> Array3<f32> {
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
    pub fn courses(
        &self,
        changes: ArrayView3<f32>,
        [top, left]: [usize; 2],
        noise: &Noise,
    ) -> (Array2<f32>, Array1<f32>) {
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
    pub fn learn_spectrum(&mut self, courses: &[Array2<f32>], bands: [f32; BANDS]) {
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
    pub fn whitened(&self, mut courses: Array2<f32>) -> (Array2<f32>, Array1<f32>) {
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
    pub fn pixels(&self, courses: &Array2<f32>, in_time: &Array1<f32>) -> Array3<f32> {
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
    pub fn correction(&self, noise: &Noise) -> f32 {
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
pub fn step_power(courses: ArrayView2<f32>) -> f32 {
    let steps = &courses.slice(s![.., 1..]) - &courses.slice(s![.., ..-1]);
    steps.pow2().sum() / (2 * steps.len()) as f32
}
