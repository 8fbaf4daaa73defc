//! The best value of one positive parameter, where each trial is costly.

use std::ops::RangeInclusive;

/// Goes from `start` by this `factor` while the `merit` rises, and ends on the parabola through the last three trials.
pub fn climb(start: f32, factor: f32, range: RangeInclusive<f32>, merit: impl Fn(f32) -> f64) -> f32 {
    let within = |value: f32| value.clamp(*range.start(), *range.end());
    let mut middle = within(start);
    let mut merits = [middle / factor, middle, middle * factor].map(|value| merit(within(value)));
    while merits[2] > merits[1].max(merits[0]) && middle * factor < *range.end() {
        middle *= factor;
        merits = [merits[1], merits[2], merit(within(middle * factor))];
    }
    while merits[0] > merits[1] && middle / factor > *range.start() {
        middle /= factor;
        merits = [merit(within(middle / factor)), merits[0], merits[1]];
    }
    let bend = (2.0 * merits[1] - merits[0] - merits[2]).max(f64::EPSILON);
    within(middle * factor.powf(((merits[2] - merits[0]) / (2.0 * bend)).clamp(-1.0, 1.0) as f32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_found_on_either_side_and_within_the_range() {
        for (peak, expected) in [(0.7, 0.7), (9.0, 9.0), (37.0, 37.0), (500.0, 100.0)] {
            let found = climb(8.0, 1.5, 0.1..=100.0, |value| -f64::from(value / peak).ln().powi(2));
            assert!((found / expected - 1.0f32).abs() < 1e-3, "{found} for {peak}");
        }
    }
}
