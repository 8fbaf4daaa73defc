//! Fixing the shift and sign that the data cannot tell, as people expect them.

use crate::frames::{Array, stats};

/// The corner at which a common signal `[...extent]` should begin, and the sign it should have.
///
/// A picture is made positive, and is cut where it wraps around. Anything else has its peak, made
/// positive, at the origin, so that each spike lies where its pulse peaks.
pub fn corner_and_sign(common: &Array) -> (Vec<isize>, f32) {
    let mean = stats::mean(&common.values);
    if is_picture(common) {
        return ((0..common.shape.len()).map(|axis| seam(common, axis) as isize).collect(), mean.signum());
    }
    let peak = common.clone().map(f32::abs).peak();
    (peak.iter().map(|&i| i as isize).collect(), common.at(&peak).signum())
}

/// Whether the values are spread over two or more axes and are mostly of one sign.
pub fn is_picture(common: &Array) -> bool {
    common.shape.len() > 1 && stats::mean(&common.values).abs() > 0.3 * stats::rms(&common.values)
}

/// The position along an axis that differs most from the one before it. Logarithms make a jump all
/// along the line count for more than a strong edge in part of it.
fn seam(picture: &Array, axis: usize) -> usize {
    let lines: Vec<Array> = picture.clone().moved(axis, 0).parts().collect();
    let least = 1e-3 * stats::deviation(&picture.values) + f32::MIN_POSITIVE;
    let jump = |i: usize| {
        let before = &lines[(i + lines.len() - 1) % lines.len()];
        lines[i].values.iter().zip(&before.values).map(|(a, b)| ((a - b).abs() + least).ln()).sum::<f32>()
    };
    let jumps: Vec<f32> = (0..lines.len()).map(jump).collect();
    let around = |i: usize| jumps[(i + 1) % jumps.len()].max(jumps[(i + jumps.len() - 1) % jumps.len()]);
    stats::argmax((0..jumps.len()).map(|i| jumps[i] - 0.5 * around(i)))
}
