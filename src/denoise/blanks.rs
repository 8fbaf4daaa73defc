//! Keeping padding and scale bars from disturbing the picture around them.

use ndarray::{ArrayViewD, Zip};

use crate::frames::{Array, ArrayExt};
use crate::noise::Noise;

/// A bar or padding that stands this many noise levels beyond the picture's range is hidden from the network, which
/// would ring around it. So is lettering of the same value.
const DETACHED: f32 = 8.0;

/// The channels `[channels, ...extent]` with such values brought into the picture's range; and 0 where a sample is
/// blank, or else 1.
pub fn with_blanks_hidden(noisy: &Array, noise: &Noise) -> (Array, Array) {
    let mut lively =
        Array::new(noisy.shape(), noise.blanks(noisy).into_iter().map(|blank| f32::from(!blank)).collect());
    let mut tamed = noisy.clone();
    for ((mut tamed, mut lively), channel) in tamed.outer_iter_mut().zip(lively.outer_iter_mut()).zip(0..) {
        let [low, high] = own_range(&tamed.view(), &lively.view());
        let margin = DETACHED * noise.level(channel, low).max(noise.level(channel, high));
        Zip::from(&mut tamed).and(&mut lively).for_each(|value, lively| {
            if low <= high && (*value < low - margin || *value > high + margin) {
                (*value, *lively) = (value.clamp(low, high), 0.0);
            }
        });
    }
    (tamed, lively)
}

/// The extremes of the `values` that are `lively`, and not as extreme as a blank one.
fn own_range(values: &ArrayViewD<f32>, lively: &ArrayViewD<f32>) -> [f32; 2] {
    let extremes = |counts: &dyn Fn(f32, f32) -> bool| {
        Zip::from(values).and(lively).fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], &value, &lively| {
            if counts(value, lively) { [low.min(value), high.max(value)] } else { [low, high] }
        })
    };
    let blank = extremes(&|_, lively| lively == 0.0);
    extremes(&|value, lively| lively > 0.0 && !blank.contains(&value))
}
