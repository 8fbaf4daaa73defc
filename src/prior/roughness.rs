//! Volumes whose square root bends little: Good's roughness, of second order, with a weight for each cell and direction.
//!
//! The weights are those under which the data is likeliest. By MacKay's rule (1992), each is the number of degrees of freedom
//! that the data determines in its cell, over the roughness that was found there. So a fibre is smoothed along its length,
//! and an empty part in every direction.

use burn::tensor::{Device, Tensor};

use crate::compute::{CELL, Formula, Operand, Real, cell_means_of, map_parts, of_cells};
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::VolumeBlur;

/// One step in depth, down and across. The diagonals gain about 0.4 dB.
const DIRECTIONS: [[isize; 3]; 5] = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 1, -1]];

/// The weight of the first steps, which only keeps single voxels from standing out; and the most, which is as good as flat.
const FIRST: f32 = 3e-4;
const MOST: f32 = 0.5;

/// The rule takes the weights for known, and so follows the noise. Where that is all that the residual holds, the first multiple of
/// its weights does best. A PSF's own error raises them already, and then the second will do.
const CAUTION: [f32; 2] = [3.0, 1.25];

/// Roughness is pooled over a Gaussian of this many cells. A direction takes this share from all five, and a cell this
/// share from the whole volume. A few dozen voxels say too little by themselves.
pub const POOLED: f32 = 0.6;
const SHARED: f32 = 0.1;

/// The frequencies at which degrees of freedom are counted; and the table of them, from e to this power in steps of one.
const FREQUENCIES: usize = 8192;
const LEAST_RATIO: f32 = -19.0;
const RATIOS: usize = 25;

/// The penalty Σ weight · (second difference of the root)².
pub struct Roughness {
    shape: [usize; 3],
    /// How far each direction leads in a volume's values. A row's end goes on in the next row, which is in the margin.
    pub offsets: [isize; 5],
    /// For each direction, `[1, size]`.
    pub weights: [Tensor<2>; 5],
    /// Their geometric mean in each cell.
    typical: Array,
    /// The share of the frequencies that the data determines, for each ratio of the prior's precision to its own.
    freedom: [f32; RATIOS],
}

/// The second difference.
#[inline(always)]
fn bend<I: Operand>(root: &I, at: isize, offset: isize) -> I::Value {
    root.at(at).mul_add(root.at(at).filled(-2.0), root.at(at - offset) + root.at(at + offset))
}

/// Half the penalty's gradient along one direction.
#[inline(always)]
pub fn pull<I: Operand>(root: &I, weight: &I, offset: isize) -> I::Value {
    let before = weight.at(-offset) * bend(root, -offset, offset);
    let sides = weight.at(offset).mul_add(bend(root, offset, offset), before);
    (weight.at(0) * -2.0).mul_add(bend(root, 0, offset), sides)
}

/// The weight on the squared difference from the root to a neighbour, for a penalty on its logarithm. That flattens the ripples
/// which turn a solid body into a shell, and hardly touches a spot's steep sides.
#[inline(always)]
pub fn edge_weight<V: Real>(root: V, neighbour: V) -> V {
    /// A difference is smooth below this share of the two roots' sum, plus the second.
    const SMOOTH: [f32; 2] = [0.025, 0.1];
    let [share, least] = SMOOTH.map(|value| root.filled(value));
    let smooth = neighbour.clone().mul_add(share.clone(), root.clone().mul_add(share, least));
    let size = (neighbour - root).size() + smooth;
    (size.clone() * size).inverse()
}

struct SquaredBend(isize);

impl Formula<1> for SquaredBend {
    #[inline(always)]
    fn value<I: Operand>(&self, _: I::Value, [root]: [I; 1]) -> I::Value {
        let bend = bend(&root, 0, self.0);
        bend.clone() * bend
    }

    fn reach(&self) -> usize {
        self.0 as usize
    }
}

impl Roughness {
    /// For a specimen under this `blur` whose brightest part gives this `share` of the light where it lies.
    pub fn new(blur: &VolumeBlur, share: f32, device: &Device) -> Self {
        let ([_, height, width], shape) = (blur.shape.map(|length| length as isize), blur.shape);
        let penalty = |radians: [f32; 3]| -> f32 {
            let along = |step: &[isize; 3]| (0..3).map(|axis| radians[axis] * step[axis] as f32).sum::<f32>();
            DIRECTIONS.iter().map(|step| (2.0 - 2.0 * along(step).cos()).powi(2)).sum()
        };
        let samples: Vec<_> =
            blur.filter.samples(FREQUENCIES).map(|(radians, power)| (power, penalty(radians) + f32::EPSILON)).collect();
        let freedom = std::array::from_fn(|i| {
            let ratio = (LEAST_RATIO + i as f32).exp();
            samples.iter().map(|(power, penalty)| power / (power + ratio * penalty)).sum::<f32>() / samples.len() as f32
        });
        let weight = Tensor::full([1, shape.iter().product()], FIRST * share, device);
        Self {
            shape,
            offsets: DIRECTIONS.map(|[deep, down, across]| (deep * height + down) * width + across),
            typical: Array::from_elem(&[0, 1, 2].map(|axis| shape[axis] / CELL[axis])[..], FIRST * share),
            weights: [(); 5].map(|()| weight.clone()),
            freedom,
        }
    }

    /// Fits the weights to a specimen's `root`, and returns the degrees of freedom per voxel. `precision` is the data's own in
    /// each cell, before the blur; `seen` the share of the cell that was recorded; and `dispersion` how many times the
    /// residual's variance is that of photons.
    pub fn reweigh(&mut self, root: &Tensor<2>, precision: &Array, seen: &Array, dispersion: f32) -> f32 {
        let mean = |cells: &Array| (stats::dot(&cells.values(), &seen.values()) / f64::from(seen.sum())) as f32;
        let freedom = self.typical.clone().zip(precision, |weight, precision| {
            let place = ((2.0 * weight / precision).ln() - LEAST_RATIO).max(0.0).min(RATIOS as f32 - 1.001);
            let [low, high] = [0, 1].map(|step| self.freedom[place as usize + step]);
            low + (high - low) * place.fract()
        });
        let bends = map_parts(&root.device(), &self.offsets, |&offset| {
            gaussian_mean(&cell_means_of(&SquaredBend(offset), root, [root], self.shape), 3, POOLED)
        });
        let count = DIRECTIONS.len() as f32;
        let all = bends.iter().fold(Array::zeros(seen.shape()), |sum, own| sum + own) / count;
        let (usual_freedom, least) = (mean(&freedom), SHARED * mean(&all) + f32::MIN_POSITIVE);
        let caution = (CAUTION[0] * dispersion.min(1.0)).max(CAUTION[1] * dispersion);
        let determined = freedom.mapv_into(|own| caution * (own + SHARED * usual_freedom) / count);
        let found = map_parts(&root.device(), &bends, |own| {
            let rough = own.clone().zip(&all, |own, all| own + SHARED * (all - own) + least);
            rough.zip(&determined, |rough, determined| (determined / (2.0 * rough)).min(MOST))
        });
        for (weights, found) in self.weights.iter_mut().zip(&found) {
            *weights = of_cells(found, std::mem::replace(weights, root.clone()));
        }
        let roots = map_parts(&root.device(), &found, |own| own.mapv(|weight| weight.powf(count.recip())));
        self.typical = roots.into_iter().reduce(|a, b| a * b).expect("there are directions");
        usual_freedom
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::compute::{fused, rows, value_and_gradient, values};

    struct Pull(isize);

    impl Formula<2> for Pull {
        fn value<I: Operand>(&self, _: I::Value, [root, weight]: [I; 2]) -> I::Value {
            pull(&root, &weight, self.0)
        }
    }

    #[test]
    fn the_pull_is_half_of_autodiff_s_gradient() {
        let [root, weight] = [1, 2].map(|stream| rows(noise(&[1, 100], stream), &Device::flex()));
        let (_, gradient) =
            value_and_gradient(&root, |root| (SquaredBend(7).value(root.clone(), [&root]) * weight.clone()).sum());
        assert_close(&values(fused(&Pull(7), root.clone(), [&root, &weight]) * 2.0), &values(gradient), 1e-5);
    }
}
