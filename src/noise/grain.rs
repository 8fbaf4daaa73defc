//! The spectrum of noise that is correlated, as demosaicing, smoothing and compression leave it.

use super::blocks::{Block, SIDE, of_shape};
use crate::frames::colour::to_opponent;
use crate::frames::filter::binned;
use crate::frames::{Array, ArrayExt, stats};

/// The bands are about an octave wide. The first is the fast cosine coefficients of blocks of the picture, and the
/// others are their middle ones, with the picture binned by 1, 2, 4 and 8.
pub const BANDS: usize = 5;

/// The share of all frequencies that each band stands for.
const SHARES: [f32; BANDS] = [0.4375, 0.469, 0.069, 0.018, 0.0065];

/// A noise's level in each band, over that of white noise with its variance.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Grain {
    /// Of brightness and of colour, from fine to coarse.
    pub levels: [[f32; BANDS]; 2],
}

impl Grain {
    pub const WHITE: Self = Self { levels: [[1.0; BANDS]; 2] };

    /// That of `noise` `[1 or 3, height, width]` which is known by itself.
    pub fn of_noise(noise: Array) -> Self {
        let planes = to_opponent(noise);
        let of_planes = |planes: Array| -> [f32; BANDS] {
            std::array::from_fn(|band| {
                let by = 1 << band.saturating_sub(1);
                let small = binned(planes.clone(), by);
                let all = small
                    .parts()
                    .flat_map(|plane| of_shape(&plane.values(), [plane.shape()[0], plane.shape()[1]], [SIDE; 2], 1));
                let power = |block: Block| if band == 0 { block.fast } else { block.middle };
                stats::mean(&all.map(power).collect::<Vec<_>>()).sqrt() * by as f32
            })
        };
        let count = planes.shape()[0];
        Self::with_variance_one([0..1, 1.min(count - 1)..count].map(|which| of_planes(planes.parts_in(&which)))).0
    }

    /// The grain with these `levels` in any unit, and their standard deviation in one channel.
    pub fn with_variance_one(levels: [[f32; BANDS]; 2]) -> (Self, f32) {
        let [brightness, colour] =
            levels.map(|bands| bands.iter().zip(SHARES).map(|(level, share)| share * level * level).sum::<f32>());
        let deviation = ((brightness + 2.0 * colour) / 3.0).sqrt();
        let scaled = |bands: [f32; BANDS]| bands.map(|level| level / deviation);
        (if deviation > 0.0 { Self { levels: levels.map(scaled) } } else { Self::WHITE }, deviation)
    }

    /// The levels in any one of the channels.
    pub fn of_a_channel(&self) -> [f32; BANDS] {
        std::array::from_fn(|band| ((self.levels[0][band].powi(2) + 2.0 * self.levels[1][band].powi(2)) / 3.0).sqrt())
    }

    /// Whether it is a sensor's, demosaiced but not smoothed: correlated, with much fine noise left in the colours.
    pub fn is_unprocessed(&self) -> bool {
        let [brightness, colour] = self.levels;
        brightness[1] > brightness[0] && colour[1] > brightness[1] / 4.0
    }

    /// The band of the cosine with these two `frequencies` in a block of this `side`.
    pub fn band_of(frequencies: [usize; 2], side: usize) -> usize {
        let sum = (frequencies[0] + frequencies[1]) * SIDE * 4 / side;
        [32, 14, 7, 3].iter().position(|&least| sum >= least).unwrap_or(BANDS - 1)
    }

    /// The level of white noise that a denoiser should be told instead, in one opponent colour: that of the band
    /// in which noise and detail meet, which for colour is coarser.
    pub fn as_white(&self, plane: usize) -> f32 {
        if plane == 0 { self.levels[0][2] } else { self.levels[1][3] }
    }
}
