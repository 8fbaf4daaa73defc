//! Highlights that were more than the sensor could take.

use std::ops::Add;

use crate::frames::stats;

/// No tail of a histogram ends with more than one sample in this many at its very highest value.
const PILED_UP: usize = 1000;

/// Nor with this many standard deviations more samples there than at the next value.
const BY_CHANCE: f32 = 3.0;

/// Compression scatters clipped values over this share of the range below the top: 8 levels of 255.
const SCATTER: f32 = 0.03;

/// The range of some values, and how many lie at its top.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Levels {
    pub low: f32,
    pub high: f32,
    /// The two highest values, and how often each occurs.
    top: [(f32, usize); 2],
    count: usize,
}

impl Levels {
    pub fn of(values: &[f32]) -> Self {
        let (low, high) = stats::extremes(values);
        Self { low, high, top: highest(values.iter().map(|&value| (value, 1))), count: values.len() }
    }

    /// Whether there are only two values, as in line art and halftones; or nearly all are white, as on a page.
    pub fn is_drawing(self) -> bool {
        const PAPER: f32 = 0.85;
        self.top[1].0 == self.low || self.top[0].1 as f32 > PAPER * self.count as f32
    }

    /// The value from which a sample only says that the light was at least that; infinite if none do.
    pub fn ceiling(self) -> f32 {
        let [at_top, next] = self.top.map(|(_, count)| count as f32);
        let piled_up = at_top > (self.count / PILED_UP) as f32 && at_top > BY_CHANCE.powi(2);
        let clipped = piled_up || at_top - next > BY_CHANCE * (at_top + next).sqrt();
        if clipped { self.high - SCATTER * (self.high - self.low) } else { f32::INFINITY }
    }
}

impl Add for Levels {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (top, count) = (highest(self.top.into_iter().chain(other.top)), self.count + other.count);
        Self { low: self.low.min(other.low), high: self.high.max(other.high), top, count }
    }
}

fn highest(counted: impl Iterator<Item = (f32, usize)>) -> [(f32, usize); 2] {
    counted.fold([(f32::NEG_INFINITY, 0); 2], |[first, second], (value, count)| match value {
        _ if value < second.0 || value.is_nan() => [first, second],
        _ if value == second.0 => [first, (value, second.1 + count)],
        _ if value < first.0 => [first, (value, count)],
        _ if value == first.0 => [(value, first.1 + count), second],
        _ => [(value, count), first],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pile_at_the_top_is_clipping_and_a_tail_of_whole_numbers_is_not() {
        let ceiling = |counts: [usize; 3]| {
            let part = |(value, count)| Levels::of(&vec![value; count]);
            [0.0, 99.0, 100.0].into_iter().zip(counts).map(part).reduce(Add::add).unwrap().ceiling()
        };
        assert_eq!([ceiling([30_000, 5, 8]), ceiling([30_000, 40, 20])], [f32::INFINITY; 2]);
        assert_eq!([ceiling([900_000, 3, 25]), ceiling([30_000, 900, 400])], [97.0; 2]);
    }
}
