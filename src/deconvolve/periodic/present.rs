//! Fixing the shift and sign that the data cannot tell, as people expect them.

use crate::frames::{Array, ArrayExt, stats};

/// A picture's mean is more than this share of its root mean square; a filter's is about 1/√n.
const MOSTLY_ONE_SIGN: f32 = 0.3;

/// Differences below this share of a picture's contrast count as none: a quarter of an 8-bit level.
const FAINTEST: f32 = 1e-3;

/// The corner at which a common signal `[...extent]` should begin, and the sign it should have.
///
/// A picture is made positive, and is cut where it wraps around. Anything else has its peak, made
/// positive, at the origin, so that each spike lies where its pulse peaks.
pub fn corner_and_sign(common: &Array) -> (Vec<isize>, f32) {
    let mean = stats::mean(&common.values());
    if is_picture(common) {
        return ((0..common.ndim()).map(|axis| seam(common, axis) as isize).collect(), mean.signum());
    }
    let peak = common.abs().peak();
    (peak.iter().map(|&i| i as isize).collect(), common[&peak[..]].signum())
}

/// Whether the values are spread over two or more axes and are mostly of one sign.
pub fn is_picture(common: &Array) -> bool {
    common.ndim() > 1 && stats::mean(&common.values()).abs() > MOSTLY_ONE_SIGN * stats::rms(&common.values())
}

/// The position along an axis that differs most from the one before it. Logarithms make a jump all
/// along the line count for more than a strong edge in part of it.
fn seam(picture: &Array, axis: usize) -> usize {
    let lines: Vec<Array> = picture.clone().moved(axis, 0).parts().collect();
    let least = FAINTEST * stats::deviation(&picture.values()) + f32::MIN_POSITIVE;
    let jump = |i: usize| {
        let before = &lines[(i + lines.len() - 1) % lines.len()];
        lines[i].iter().zip(before).map(|(a, b)| ((a - b).abs() + least).ln()).sum::<f32>()
    };
    let jumps: Vec<f32> = (0..lines.len()).map(jump).collect();
    let around = |i: usize| jumps[(i + 1) % jumps.len()].max(jumps[(i + jumps.len() - 1) % jumps.len()]);
    stats::argmax((0..jumps.len()).map(|i| jumps[i] - around(i) / 2.0))
}
