//! Highlights that were more than the sensor could take.

use std::ops::Add;

use crate::frames::stats;

/// Highlights are clipped if more than one sample in this many has the very highest value.
const PILED_UP: usize = 10_000;

/// Compression scatters clipped values over this share of the range below the top: 8 levels of 255.
const SCATTER: f32 = 0.03;

/// The range of some values, and how many lie at its top.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub low: f32,
    pub high: f32,
    at_top: usize,
    count: usize,
}

impl Levels {
    pub fn of(values: &[f32]) -> Self {
        let (low, high) = stats::extremes(values);
        Self { low, high, at_top: values.iter().filter(|&&value| value == high).count(), count: values.len() }
    }

    /// The value from which a sample only says that the light was at least that; infinite if none do.
    pub fn ceiling(self) -> f32 {
        let clipped = self.at_top > (self.count / PILED_UP).max(1);
        if clipped { self.high - SCATTER * (self.high - self.low) } else { f32::INFINITY }
    }
}

impl Add for Levels {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let high = self.high.max(other.high);
        let at_top = [self, other].iter().filter(|part| part.high == high).map(|part| part.at_top).sum();
        Self { low: self.low.min(other.low), high, at_top, count: self.count + other.count }
    }
}
