//! Smooth surfaces under a frame: linear between knots on a grid.

use crate::frames::filter::{Tap, mixed};
use crate::frames::{Array, ArrayExt};

/// A knot is drawn towards the whole frame's mean as if by this many samples of the mean weight.
const SHRINKAGE: f32 = 1.0;

#[derive(Clone)]
pub struct Spline {
    extent: Vec<usize>,
    /// Along each axis, the number of knots, and their shares in the samples: up to those, and back down.
    axes: Vec<(usize, [Vec<Tap>; 2])>,
}

impl Spline {
    /// With knots about so many samples apart along each axis.
    pub fn new(extent: &[usize], spacings: impl Iterator<Item = f32>) -> Self {
        let axis = |(&length, spacing): (&usize, f32)| {
            let spans = ((length as f32 / spacing).round() as usize).max(1);
            let shares = |i: usize| {
                let place = (i as f32 + 0.5) * spans as f32 / length as f32;
                [(0, 1.0 - place.fract()), (1, place.fract())].map(|(next, weight)| Tap {
                    to: i,
                    from: place as usize + next,
                    weight,
                })
            };
            let up: Vec<Tap> = (0..length).flat_map(shares).collect();
            let down = up.iter().map(|tap| Tap { to: tap.from, from: tap.to, ..*tap }).collect();
            (spans + 1, [up, down])
        };
        Self { extent: extent.to_vec(), axes: extent.iter().zip(spacings).map(axis).collect() }
    }

    fn gathered(&self, values: &Array) -> Array {
        let first = mixed(values, 0, self.axes[0].0, &self.axes[0].1[1]);
        self.axes
            .iter()
            .enumerate()
            .skip(1)
            .fold(first, |sums, (axis, (knots, [_, down]))| mixed(&sums, axis, *knots, down))
    }

    /// The surface through the weighted means of the `values` around each knot.
    pub fn mean(&self, values: &Array, weights: &Array) -> Array {
        let [sums, masses] = [&(values * weights), weights].map(|own| self.gathered(own));
        let total = masses.sum().max(f32::MIN_POSITIVE.sqrt());
        let (overall, pull) = (sums.sum() / total, SHRINKAGE * total / values.len() as f32);
        let knots = sums.zip(&masses, |sum, mass| (sum + pull * overall) / (mass + pull));
        self.axes
            .iter()
            .enumerate()
            .rev()
            .fold(knots, |surface, (axis, (_, [up, _]))| mixed(&surface, axis, self.extent[axis], up))
    }
}
