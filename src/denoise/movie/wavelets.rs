//! Time courses, split into octaves by the undecimated ("à trous") wavelet transform with a triangle.

use ndarray::{Array2, ArrayView2, Axis};

/// The most octaves. What is slower than those is one band.
const MOST_OCTAVES: usize = 5;

/// The bands of time courses of one length, which have lost their mean.
pub struct Wavelets {
    pub bands: Vec<Band>,
}

#[derive(Clone, Copy)]
pub struct Band {
    /// Of white noise of variance 1.
    pub variance: f32,
    /// The moments over which it stays alike.
    pub scale: usize,
    /// The share of all frequencies that it stands for.
    pub share: f32,
}

impl Wavelets {
    pub fn new(length: usize) -> Self {
        let octaves = (length.ilog2() as usize).saturating_sub(1).min(MOST_OCTAVES);
        let impulses = Array2::eye(length) - 1.0 / length as f32;
        let band = |(octave, responses): (usize, &Array2<f32>)| Band {
            variance: responses.pow2().sum() / length as f32,
            scale: 1 << octave,
            share: 0.5_f32.powi(octaves.min(octave + 1) as i32),
        };
        Self { bands: split(impulses.view(), octaves).iter().enumerate().map(band).collect() }
    }

    /// Each band of the `courses` `[count, length]`. They add up to them.
    pub fn split(&self, courses: ArrayView2<f32>) -> Vec<Array2<f32>> {
        split(courses, self.bands.len() - 1)
    }
}

fn split(courses: ArrayView2<f32>, octaves: usize) -> Vec<Array2<f32>> {
    let (mut bands, length) = (vec![courses.as_standard_layout().into_owned()], courses.len_of(Axis(1)));
    for (octave, hole) in (0..octaves).map(|octave| (octave, 1 << octave)) {
        let mut slower = Vec::with_capacity(courses.len());
        for course in bands[octave].as_slice().expect("it is in C order").chunks_exact(length) {
            // The ends are mirrored.
            let blurred = |((before, own), after): ((&f32, &f32), &f32)| (before + after + 2.0 * own) / 4.0;
            slower.extend(course[..hole].iter().rev().zip(course).zip(&course[hole..]).map(blurred));
            slower.extend(course.iter().zip(&course[hole..]).zip(&course[2 * hole..]).map(blurred));
            slower.extend(
                course[length - 2 * hole..].iter().zip(&course[length - hole..]).zip(course.iter().rev()).map(blurred),
            );
        }
        let slower = Array2::from_shape_vec(courses.raw_dim(), slower).expect("each course keeps its length");
        bands[octave] -= &slower;
        bands.push(slower);
    }
    bands
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};

    #[test]
    fn the_bands_add_up_and_have_the_variances_that_they_claim() {
        for length in [2, 3, 20, 131] {
            let draws: Array2<f32> = noise(&[3000, length], 1).into_dimensionality().unwrap();
            let courses = &draws - &draws.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
            let wavelets = Wavelets::new(length);
            let parts = wavelets.split(courses.view());
            for (band, part) in wavelets.bands.iter().zip(&parts) {
                assert!((part.pow2().mean().unwrap() / band.variance - 1.0).abs() < 0.06, "{length}");
            }
            let sum = parts.into_iter().reduce(|a, b| a + b).unwrap();
            assert_close(sum.as_slice().unwrap(), courses.as_slice().unwrap(), 1e-5);
        }
    }
}
