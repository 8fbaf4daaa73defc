//! Single pixels that are simply wrong: hot and dead pixels, cosmic rays, and salt and pepper.
//!
//! A lens spreads every real point over its neighbours, so a pixel that stands out alone was not made by light.

use crate::frames::{Array, ArrayExt};

/// An outlier stands this many noise levels from its neighbours' median, which no photomultiplier's pulse does.
const LEVELS: f32 = 8.0;

/// And this many times further than they stand from each other. The corner of a line does not.
const SPREADS: f32 = 4.0;

/// The sharpest lens gives a point's four neighbours more than this share of its height over the diagonal ones.
const SPILL: f32 = 0.035;

/// More than this share of such pixels are no faults but single photons.
const MOST_HOT: f32 = 0.003;

/// Salt and pepper is found if both ends of the range stand out in this share of the pixels, and in more than so many.
const LEAST_SPECKS: f32 = 5e-4;
const FEWEST_SPECKS: f32 = 3.0;

/// Values within this many noise levels of each other are alike.
const ALIKE: f32 = 3.0;

/// What outliers a picture has.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Outliers {
    /// The values of pepper and of salt, if there are such.
    pub specks: Option<[f32; 2]>,
    /// Whether there are others.
    pub hot: bool,
    /// The share of pixels that are either.
    pub share: f32,
}

impl Outliers {
    /// The salt and pepper in some `parts` `[channels, height, width]` whose values have these `ends`. It can be
    /// told before the noise is known.
    pub fn specks(parts: &[Array], ends: [f32; 2]) -> Self {
        let total = parts.iter().map(Array::len).sum::<usize>() as f32;
        let shares = ends.map(|end| {
            let alone = |part: &Array| find(part, |_, value, _| value == end, |pixel| pixel.stands_out(0.0)).len();
            parts.iter().map(alone).sum::<usize>() as f32 / total
        });
        let found = shares.iter().all(|&share| share > LEAST_SPECKS.max(FEWEST_SPECKS / total));
        Self { specks: found.then_some(ends), hot: false, share: if found { shares[0] + shares[1] } else { 0.0 } }
    }

    /// The same with the hot pixels in those `parts`, whose noise has this `level` in a channel at a brightness.
    pub fn with_hot(self, parts: &[Array], level: impl Fn(usize, f32) -> f32 + Copy) -> Self {
        let hot: usize =
            parts.iter().map(|part| Self { specks: None, hot: true, share: 0.0 }.locate(part, level).len()).sum();
        let share = hot as f32 / parts.iter().map(Array::len).sum::<usize>() as f32;
        if hot > 0 && share < MOST_HOT { Self { hot: true, share: self.share + share, ..self } } else { self }
    }

    /// Each outlier's place in the values of `channels` `[channels, height, width]`, and its neighbours' median.
    pub fn locate(self, channels: &Array, level: impl Fn(usize, f32) -> f32) -> Vec<(usize, f32)> {
        if self.specks.is_none() && !self.hot {
            return Vec::new();
        }
        let is_speck = |value: f32| self.specks.is_some_and(|ends| ends.contains(&value));
        let least: Vec<f32> = (0..channels.shape()[0])
            .map(|channel| LEVELS * level(channel, f32::NEG_INFINITY).min(level(channel, f32::MAX.sqrt())))
            .collect();
        let suspect =
            |channel: usize, value: f32, step: f32| is_speck(value) || (self.hot && step > least[channel] / 2.0);
        find(channels, suspect, |pixel| {
            // If it is made of photons, it brings its own noise.
            let near =
                |share: f32| level(pixel.channel, pixel.median() + share * (pixel.value - pixel.median()).max(0.0));
            if is_speck(pixel.value) {
                !pixel.has_company(ALIKE * near(0.0))
            } else {
                pixel.stands_out(LEVELS * near(0.5)) && !pixel.spills()
            }
        })
    }
}

/// A pixel and its eight neighbours.
struct Pixel {
    channel: usize,
    value: f32,
    /// In opposite pairs; and sorted.
    pairs: [f32; 8],
    around: [f32; 8],
    /// The mean of the four nearest, less the median of the diagonal ones, one of which may be another star's.
    spill: f32,
}

impl Pixel {
    fn median(&self) -> f32 {
        self.around[3].midpoint(self.around[4])
    }

    /// Leaving out the highest and the lowest neighbour lets two outliers touch.
    fn stands_out(&self, least: f32) -> bool {
        (self.value - self.median()).abs() > least.max(SPREADS * (self.around[6] - self.around[1]))
    }

    /// Whether it lies on a line, or in an area, of values within this `tolerance` of its own.
    fn has_company(&self, tolerance: f32) -> bool {
        let alike = self.pairs.map(|value| (value - self.value).abs() <= tolerance);
        alike.as_chunks().0.contains(&[true; 2]) || alike.iter().filter(|&&alike| alike).count() >= 4
    }

    fn spills(&self) -> bool {
        self.spill / (self.value - self.median()) > SPILL
    }
}

/// The place and the neighbours' median of each pixel that is a `suspect` and an `outlier`. The first is a quick test
/// on its channel, its value, and a step that an outlier has to all of its neighbours but one. It is made first with the larger step
/// along the row, which is no less and rules out nearly all pixels.
fn find(
    channels: &Array,
    suspect: impl Fn(usize, f32, f32) -> bool,
    outlier: impl Fn(&Pixel) -> bool,
) -> Vec<(usize, f32)> {
    let ([height, width], values) = ([1, 2].map(|axis| channels.shape()[axis]), channels.values());
    let mut found = Vec::new();
    // At an edge the picture is mirrored.
    let sides = |i: usize, length: usize| [if i == 0 { 1 } else { i - 1 }, if i + 1 == length { i - 1 } else { i + 1 }];
    for (row, line) in values.chunks_exact(width).enumerate().filter(|_| height.min(width) > 2) {
        let (channel, [above, below]) =
            (row / height, sides(row % height, height).map(|y| &values[(row - row % height + y) * width..][..width]));
        for (x, &value) in line.iter().enumerate() {
            let [left, right] = sides(x, width);
            if !suspect(channel, value, (value - line[left]).abs().max((value - line[right]).abs())) {
                continue;
            }
            let mut around =
                [line[left], line[right], above[x], below[x], above[left], below[right], above[right], below[left]];
            let least = |[least, next]: [f32; 2], step: f32| [least.min(step), next.min(least.max(step))];
            if !suspect(channel, value, around.iter().map(|other| (value - other).abs()).fold([f32::MAX; 2], least)[1])
            {
                continue;
            }
            let (pairs, missing) = (around, around.iter().any(|value| value.is_nan()));
            around[4..].sort_unstable_by(f32::total_cmp);
            let spill = around[..4].iter().sum::<f32>() / 4.0 - around[5].midpoint(around[6]);
            around.sort_unstable_by(f32::total_cmp);
            let pixel = Pixel { channel, value, pairs, around, spill };
            found.extend((!missing && outlier(&pixel)).then(|| (row * width + x, pixel.median())));
        }
    }
    found
}
