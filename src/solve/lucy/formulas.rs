//! What the solver computes at each voxel. Counts are y, the specimen is x = s², and μ = A x + background.

use crate::compute::{Formula, Operand, Real};
use crate::prior::{edge_weight, pull};

/// A step is this many times Richardson and Lucy's. Under momentum, 4/3 is the limit.
const STRIDE: f32 = 1.3;

/// The roughness's curvature for a weight of 1. It would be 16 if all directions peaked at one frequency.
const CURVATURE: f32 = 8.8;

/// Momentum lowers a root to no less than this share. It overshoots where a bright neighbour's haze is not yet explained.
const MOST_DIMMED: f32 = 0.8;

pub struct Square;

impl Formula<1> for Square {
    #[inline(always)]
    fn value<I: Operand>(&self, _: I::Value, [root]: [I; 1]) -> I::Value {
        root.at(0) * root.at(0)
    }
}

/// y / μ.
pub struct Ratio {
    pub background: f32,
}

impl Formula<1> for Ratio {
    #[inline(always)]
    fn value<I: Operand>(&self, blurred: I::Value, [photons]: [I; 1]) -> I::Value {
        photons.at(0) / (blurred.at_least(0.0) + self.background)
    }
}

/// Half the gradient in the root, over half its curvature. With no roughness and no background, a small step multiplies
/// the light by Aᵀ(y / μ) / Aᵀ1, as Richardson and Lucy's does.
pub struct Step {
    pub offsets: [isize; 5],
    pub share: f32,
    /// The weight of the penalty on ripples.
    pub flattening: f32,
}

impl Formula<7> for Step {
    #[inline(always)]
    fn value<I: Operand>(&self, wanted: I::Value, [root, visible, weights @ ..]: [I; 7]) -> I::Value {
        let [mut pulls, mut stiffness, mut rises, mut ties] = std::array::from_fn(|_| wanted.filled(0.0));
        for (weight, &offset) in weights.iter().zip(&self.offsets) {
            (pulls, stiffness) = (pulls + pull(&root, weight, offset), stiffness + weight.at(0));
        }
        for &offset in self.offsets[..3].iter().filter(|_| self.flattening > 0.0) {
            for neighbour in [root.at(-offset), root.at(offset)] {
                let weight = edge_weight(root.at(0), neighbour.clone());
                (rises, ties) = ((neighbour - root.at(0)).mul_add(weight.clone(), rises), ties + weight);
            }
        }
        let excess = wanted - visible.at(0);
        let descent = root.at(0) * excess.clone() - pulls + rises * self.flattening;
        let curvature = (visible.at(0) * self.share + ties * self.flattening) * (2.0 / STRIDE)
            + excess.size()
            + stiffness * CURVATURE;
        (root.at(0) + descent / curvature).larger(root.at(0) * 0.25)
    }

    fn reach(&self) -> usize {
        2 * self.offsets[0] as usize
    }
}

/// The root, carried on by a share of its last step.
pub struct Ahead {
    pub momentum: f32,
    pub least: f32,
}

impl Formula<1> for Ahead {
    #[inline(always)]
    fn value<I: Operand>(&self, last: I::Value, [next]: [I; 1]) -> I::Value {
        (next.at(0) + (next.at(0) - last) * self.momentum).larger(next.at(0) * MOST_DIMMED).at_least(self.least)
    }
}

/// Clipped counts, raised to what is predicted.
pub struct Refill {
    pub background: f32,
}

impl Formula<2> for Refill {
    #[inline(always)]
    fn value<I: Operand>(&self, photons: I::Value, [blurred, clipped]: [I; 2]) -> I::Value {
        photons.clone() + (blurred.at(0) + self.background - photons).at_least(0.0) * clipped.at(0)
    }
}

/// The squared difference of some counts `plus` a constant from μ, over its variance.
pub struct Pearson {
    pub background: f32,
    pub plus: f32,
}

impl Formula<2> for Pearson {
    #[inline(always)]
    fn value<I: Operand>(&self, other: I::Value, [blurred, seen]: [I; 2]) -> I::Value {
        let predicted = blurred.at(0).at_least(0.0) + self.background;
        let difference = other + self.plus - predicted.clone();
        difference.clone() * difference * seen.at(0) / predicted
    }
}
