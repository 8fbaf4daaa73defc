//! Which blocks speak for the noise: those that have it, and nothing else.

use super::blocks::Block;
use crate::frames::stats;

/// The share of blocks taken to be free of signal however busy the picture is, and the fewest.
const QUIETEST: f32 = 0.05;
const FEWEST_QUIET: usize = 12;

/// Under white noise of one level, a block is quiet if its slow coefficients have at most this times the noise's
/// variance. A little over half of the blocks of pure noise do.
pub const STRICT: f32 = 1.1;

/// Where blocks hold more photons or fewer, that would pick the ones with fewer. Nearly all pass this.
pub const LENIENT: f32 = 2.0;

/// The blocks that hold white noise alone, by one of those limits.
pub fn quiet(blocks: &[Block], busiest: f32) -> Vec<Block> {
    /// Five standard deviations of a block's only fast coefficient. A chequer's corner has more, and nothing slow.
    const BY_CHANCE: f32 = 25.0;
    let share = QUIETEST.max(FEWEST_QUIET as f32 / blocks.len() as f32).min(0.5);
    let limit = stats::quantile(blocks.iter().map(|block| block.slow), share);
    let under = |limit: f32| blocks.iter().copied().filter(move |block| block.slow <= limit);
    let variance = |limit: f32| mean_of(under(limit), |block| block.fast);
    // Every block that is no busier than noise has a say in the end.
    let limit = limit.max(busiest * variance(limit.max(busiest / STRICT * variance(limit))));
    under(limit).filter(|block| block.fast <= BY_CHANCE * limit).collect()
}

/// The standard deviation of white noise, or 0 with no blocks to tell.
pub fn level(blocks: &[Block]) -> f32 {
    mean_of(quiet(blocks, STRICT), |block| block.fast).sqrt()
}

pub fn mean_of(blocks: impl IntoIterator<Item = Block>, value: impl Fn(Block) -> f32) -> f32 {
    stats::mean(&blocks.into_iter().map(value).collect::<Vec<_>>())
}

/// Whether the blocks' brightness varies no more than white noise alone would make it.
pub fn is_featureless(blocks: &[Block]) -> bool {
    /// From this many blocks on, their variance is known to √(2/200), a tenth.
    const FEWEST: usize = 200;
    /// Three times that tenth above the noise's own.
    const BY_CHANCE: f32 = 1.3;
    let means: Vec<f32> = blocks.iter().map(|block| block.mean).collect();
    let variance = || mean_of(without_points(blocks), |block| block.fast);
    blocks.len() >= FEWEST && stats::deviation(&means).powi(2) * blocks[0].area < BY_CHANCE * variance()
}

/// Whether each block has any noise. Constant ones are saturated or padded, drawn ones are labels or lettering,
/// and a few far quieter than the rest were pasted in. Where drawn ones are the most, it is a drawing, and none has.
pub fn have_noise(blocks: &[Block]) -> Vec<bool> {
    /// From dark to bright, a variance seldom changes by more than this.
    const FAR_QUIETER: f32 = 64.0;
    let varying: Vec<Block> = blocks.iter().copied().filter(|block| block.slow + block.fast > 0.0).collect();
    let step = varying.iter().map(|block| block.step).fold(f32::INFINITY, f32::min);
    let noisy: Vec<Block> = varying.iter().copied().filter(|block| !is_drawn(block, step)).collect();
    let least = if 2 * noisy.len() > varying.len() { common_variance(&noisy) / FAR_QUIETER } else { f32::INFINITY };
    blocks.iter().map(|block| block.fast > least && !is_drawn(block, step)).collect()
}

/// Those of the `blocks` that [`have_noise`].
pub fn with_noise(blocks: &[Block]) -> Vec<Block> {
    blocks.iter().zip(have_noise(blocks)).filter_map(|(&block, has)| has.then_some(block)).collect()
}

/// The fast coefficients' variance that most blocks agree on, as they do where noise rules them; or else 0.
pub fn common_variance(blocks: &[Block]) -> f32 {
    /// Nearly all blocks of pure noise lie within this factor of their median.
    const ALIKE: f32 = 2.0;
    const MOST: f32 = 0.6;
    let median = stats::median(blocks.iter().map(|block| block.fast));
    let alike = blocks.iter().filter(|block| (median / ALIKE..=median * ALIKE).contains(&block.fast)).count();
    if alike as f32 > MOST * blocks.len() as f32 { median } else { 0.0 }
}

/// Whether a block is exactly flat but for edges. Single photons on black are exactly flat too, but their
/// spectrum is white; and so is rounded noise in part, but it moves by the least `step`.
fn is_drawn(block: &Block, step: f32) -> bool {
    /// White noise has this much more in the slow coefficients than in the fast once in a hundred blocks.
    const EDGE: f32 = 2.5;
    const MOSTLY_FLAT: f32 = 0.7;
    /// Noise of this many steps leaves a tenth of all neighbours equal, and far from this share.
    const STEPS: f32 = 3.0;
    const PARTLY_FLAT: f32 = 0.3;
    let jumps = block.fast > (STEPS * block.step).powi(2) || block.step > STEPS * STEPS * step;
    let flat = if jumps { PARTLY_FLAT } else { MOSTLY_FLAT };
    block.equal > flat && block.slow > EDGE * block.fast
}

/// The blocks without those of stars, molecules and hot pixels, which are sharp enough to fill the fast coefficients.
/// Single photons are as lonely, but they are common, and their spectrum is white.
pub fn without_points(blocks: &[Block]) -> Vec<Block> {
    /// Gaussian noise is hardly ever less even than this.
    const LONELY: f32 = 0.6;
    const COMMON: f32 = 0.2;
    /// A point that is half a pixel wide has 2.3 times as much in the slow coefficients as in the fast.
    const SPREAD: f32 = 1.5;
    let common = blocks.iter().filter(|block| block.evenness < LONELY).count() as f32 > COMMON * blocks.len() as f32;
    blocks
        .iter()
        .copied()
        .filter(|block| block.evenness >= LONELY || (common && block.slow < SPREAD * block.fast))
        .collect()
}

/// The blocks in bins of like brightness, from dark to bright. Rare brightnesses get smaller bins.
pub fn by_brightness<T: Copy>(mut blocks: Vec<T>, brightness: impl Fn(&T) -> f32) -> Vec<Vec<T>> {
    const BINS: usize = 8;
    /// The quiet ones among this many give a bin's level to a tenth.
    const FEWEST: usize = 60;
    blocks.sort_by(|a, b| brightness(b).total_cmp(&brightness(a)));
    let (usual, mut rest, mut bins) = ((blocks.len() / BINS).max(FEWEST), &blocks[..], Vec::new());
    let widest = blocks.first().zip(blocks.last()).map_or(0.0, |(a, b)| (brightness(a) - brightness(b)) / BINS as f32);
    while let Some(first) = rest.first() {
        let size =
            rest.partition_point(|block| brightness(first) - brightness(block) <= 2.0 * widest).clamp(FEWEST, usual);
        let (bin, others) = rest.split_at(if rest.len() < size + FEWEST { rest.len() } else { size });
        bins.insert(0, bin.to_vec());
        rest = others;
    }
    bins
}

/// The `share` of a `bin` that ranks so in structure.
pub fn ranked<T: Copy>(bin: &[T], share: [f32; 2], structure: impl Fn(&T) -> f32) -> Vec<T> {
    let [low, high] = share.map(|share| stats::quantile(bin.iter().map(&structure), share));
    bin.iter().copied().filter(|block| (low..=high).contains(&structure(block))).collect()
}
