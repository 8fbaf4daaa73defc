//! Where a frame lies against the picture.

use nalgebra::{Matrix6, Vector6};

use crate::compute::vectorised;
use crate::frames::filter::cubic;
use crate::frames::{Array, ArrayExt};

/// The ridge on each term. A few cells say little of the quadratic ones.
const DAMPING: [f32; 6] = [5e-10, 5e-4, 5e-4, 5e-3, 5e-3, 5e-3];

/// Passes of reweighted least squares, which let go of the cells that are pixels off.
const PASSES: usize = 4;

/// Interpolation smooths a frame's noise, so it is warped only to bring its cells this many pixels closer.
const WORTH_WARPING: f32 = 0.2;

/// The picture's point p is at p + d(p) in the frame. d is quadratic, which covers a camera that has turned about any
/// axis, and a rolling shutter. Places run from −1 to 1 across the picture, rows first.
#[derive(Clone, Copy, Debug)]
pub struct Pose {
    pub frame: usize,
    /// For each axis of d, in pixels, the coefficients of 1, y, x, y², xy and x².
    terms: [Vector6<f32>; 2],
}

/// How far a frame is displaced at one place, and how much that counts.
#[derive(Clone, Copy)]
pub struct Match {
    pub place: [f32; 2],
    pub displacement: [f32; 2],
    pub weight: f32,
}

fn basis([y, x]: [f32; 2]) -> Vector6<f32> {
    Vector6::new(1.0, y, x, y * y, x * y, x * x)
}

impl Pose {
    pub fn shifted(frame: usize, shift: [f32; 2]) -> Self {
        Self { frame, terms: shift.map(|shift| Vector6::x() * shift) }
    }

    /// The pose that explains most of the `matches`, and a plain shift if that does nearly as well.
    pub fn fit(frame: usize, matches: &[Match]) -> Self {
        let total: f32 = matches.iter().map(|own| own.weight).sum();
        let mut pose = Self::shifted(frame, [0.0; 2]);
        for pass in 0..PASSES {
            let (mut normal, mut right) = (Matrix6::from_diagonal(&DAMPING.into()), [Vector6::zeros(); 2]);
            let weight = |own: &Match| own.weight / total / if pass == 0 { 1.0 } else { pose.miss(own).hypot(1.0) };
            for own in matches {
                let weighted = basis(own.place) * weight(own);
                normal += weighted * basis(own.place).transpose();
                (0..2).for_each(|axis| right[axis] += weighted * own.displacement[axis]);
            }
            pose.terms = right.map(|right| normal.lu().solve(&right).unwrap_or_default());
        }
        let plain = Self::shifted(frame, pose.at([0.0; 2]));
        let gain: f32 = matches.iter().map(|own| own.weight / total * (plain.miss(own) - pose.miss(own))).sum();
        if gain > WORTH_WARPING { pose } else { plain }
    }

    /// What it leaves of a displacement.
    pub fn remainder(&self, own: &Match) -> [f32; 2] {
        let [y, x] = self.at(own.place);
        [own.displacement[0] - y, own.displacement[1] - x]
    }

    fn miss(&self, own: &Match) -> f32 {
        let [y, x] = self.remainder(own);
        y.hypot(x)
    }

    /// d.
    #[inline(always)]
    pub fn at(&self, place: [f32; 2]) -> [f32; 2] {
        self.terms.map(|terms| terms.dot(&basis(place)))
    }

    /// Whether d differs from place to place.
    pub fn is_warped(&self) -> bool {
        self.terms.iter().any(|terms| terms.iter().skip(1).any(|&term| term != 0.0))
    }

    /// With about this much added to d. A plain shift becomes a whole one, which needs no interpolation.
    pub fn moved(mut self, by: [f32; 2]) -> Self {
        (0..2).for_each(|axis| self.terms[axis][0] = (self.terms[axis][0] + by[axis]).round());
        self
    }

    /// The frame's `values` `[channels, ...extent]` at these points of the picture, `[channels, rows, columns]`, with its
    /// edges repeated; and whether it shows each point.
    pub fn sample<T: Copy + Into<f32>>(
        &self,
        values: &[T],
        extent: [usize; 2],
        [rows, columns]: [&[isize]; 2],
    ) -> (Array, Array) {
        let ([height, width], area) = (extent.map(|length| length as isize), rows.len() * columns.len());
        let planes: Vec<&[T]> = values.chunks(extent[0] * extent[1]).collect();
        let (mut cut, mut inside) = (vec![0.0; planes.len() * area], Vec::with_capacity(area));
        let (row_at, column_at) =
            (|y: isize| (y.clamp(0, height - 1) * width) as usize, |x: isize| x.clamp(0, width - 1) as usize);
        let shows = |y: isize, x: isize| f32::from((0..height).contains(&y) && (0..width).contains(&x));
        let place = |i: isize, length: isize| (2 * i + 1) as f32 / length as f32 - 1.0;
        let ([down, across], warped) = (self.at([0.0; 2]).map(|shift| shift as isize), self.is_warped());
        vectorised(
            #[inline(always)]
            || {
                for (i, &row) in rows.iter().enumerate() {
                    if !warped {
                        for (cut, plane) in cut.chunks_mut(area).zip(&planes) {
                            let line = &plane[row_at(row + down)..];
                            cut[i * columns.len()..]
                                .iter_mut()
                                .zip(columns)
                                .for_each(|(value, column)| *value = line[column_at(column + across)].into());
                        }
                        inside.extend(columns.iter().map(|column| shows(row + down, column + across)));
                        continue;
                    }
                    for (j, &column) in columns.iter().enumerate() {
                        let [dy, dx] = self.at([place(row, height), place(column, width)]);
                        let (y, x) = (row + dy.floor() as isize, column + dx.floor() as isize);
                        let (down, across) = (cubic(dy - dy.floor()), cubic(dx - dx.floor()));
                        let (lines, places) =
                            ([-1, 0, 1, 2].map(|step| row_at(y + step)), [-1, 0, 1, 2].map(|step| column_at(x + step)));
                        for (channel, plane) in planes.iter().enumerate() {
                            let mut sums = [0.0; 4];
                            for (line, weight) in lines.into_iter().zip(down) {
                                let four =
                                    plane[line + places[0]..].first_chunk().filter(|_| places[3] == places[0] + 3);
                                let four: [T; 4] =
                                    four.copied().unwrap_or_else(|| places.map(|place| plane[line + place]));
                                sums = std::array::from_fn(|k| sums[k] + weight * four[k].into());
                            }
                            cut[channel * area + i * columns.len() + j] = (sums[0] * across[0] + sums[1] * across[1])
                                + (sums[2] * across[2] + sums[3] * across[3]);
                        }
                        inside.push(shows(y, x));
                    }
                }
            },
        );
        (Array::new(&[planes.len(), rows.len(), columns.len()], cut), Array::new(&[rows.len(), columns.len()], inside))
    }

    /// The rotation in the middle of a picture of this `extent`, in radians.
    pub fn angle(&self, extent: [usize; 2]) -> f32 {
        self.terms[0][2] / extent[1] as f32 - self.terms[1][1] / extent[0] as f32
    }
}

#[cfg(test)]
mod tests {
    use super::super::field::places;
    use super::*;
    use crate::compute::testing::assert_close;

    #[test]
    fn a_roll_is_found_despite_a_spoilt_cell_and_a_shift_stays_plain() {
        let fitted = |roll: f32, spoilt: f32| {
            let matched = |(i, [y, x]): (usize, [f32; 2])| {
                let displacement = [3.0 + roll * x + spoilt * f32::from(i == 6), -2.0 - roll * y];
                Match { place: [y, x], displacement, weight: 1.0 }
            };
            Pose::fit(0, &places([5, 5]).into_iter().enumerate().map(matched).collect::<Vec<_>>())
        };
        assert_close(&fitted(10.0, 20.0).at([0.5, 0.5]), &[8.0, -7.0], 0.02);
        assert_close(&[fitted(10.0, 0.0).angle([1000; 2])], &[0.02], 0.01);
        assert!(!fitted(0.0, 0.3).is_warped());
    }

    #[test]
    fn a_warped_ramp_is_sampled_exactly() {
        let pose = Pose { frame: 0, terms: [Vector6::new(0.5, 0., 1., 0., 0., 0.), Vector6::x() * -1.25] };
        let ramp: Vec<f32> = (0..100).map(|i| i as f32).collect();
        let (values, inside) = pose.sample(&ramp, [10, 10], [&[4, 11], &[7]]);
        // Column 7 is half way to the right, so the point is at (5, 5.75).
        assert_close(&values.values()[..1], &[55.75], 1e-6);
        assert_eq!(inside.into_values(), [1.0, 0.0]);
    }
}
