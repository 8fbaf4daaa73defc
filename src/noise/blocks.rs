//! Telling noise from signal in the cosine transforms of small blocks.
//!
//! White noise is spread evenly and independently over all coefficients, while signal keeps to the
//! slow ones. So blocks can be chosen for having quiet slow coefficients without biasing the fast
//! ones, which then hold noise alone (Ponomarenko et al., 2007).

use std::f32::consts::PI;

use crate::compute::vectorised;
use crate::frames::stats;

/// The most blocks taken from one picture; they give the level to about half a percent.
const MOST_BLOCKS: usize = 12_000;

/// The side of a block: one vector of AVX2.
const SIDE: usize = 8;

/// A picture of fewer blocks than this a side gets smaller ones, so that some miss every edge.
const FEWEST_ACROSS: usize = 8;

/// The share of blocks taken to be free of signal however busy the picture is, and the fewest.
const QUIETEST: f32 = 0.05;
const FEWEST_QUIET: usize = 12;

/// A block is quiet if its slow coefficients have at most this times the noise's variance. A little
/// over half of the blocks of pure noise do.
const QUIET: f32 = 1.1;

/// One block's size and brightness, and the mean square of its slow and of its fast coefficients.
#[derive(Clone, Copy)]
pub struct Block {
    area: f32,
    pub mean: f32,
    slow: f32,
    fast: f32,
}

/// Blocks from all over a picture `[height, width]`; at most about `MOST_BLOCKS / parts` of them. They
/// hold no missing sample, and are made smaller, and then thinner, where too few of the usual size are whole.
pub fn blocks(picture: &[f32], shape: [usize; 2], parts: usize) -> Vec<Block> {
    let shortest = shape[0].min(shape[1]);
    let side = if (SIDE / 2..FEWEST_ACROSS * SIDE).contains(&shortest) { SIDE / 2 } else { SIDE };
    let whole = |block: [usize; 2]| {
        let mut blocks = of_shape(picture, shape, block, parts);
        let tried = blocks.len();
        blocks.retain(|block| !block.mean.is_nan());
        (blocks.len() as f32 >= QUIETEST * tried as f32).then_some(blocks)
    };
    [[side; 2], [SIDE / 2; 2], [2; 2], [1, side], [side, 1]].into_iter().find_map(whole).unwrap_or_default()
}

fn of_shape(picture: &[f32], [height, width]: [usize; 2], block: [usize; 2], parts: usize) -> Vec<Block> {
    let (rows, columns) = (if height < block[0] { 1 } else { block[0] }, if width < block[1] { 1 } else { block[1] });
    if rows * columns == 1 {
        return Vec::new();
    }
    let (side, spread) = (rows.max(columns), (height * width * parts / MOST_BLOCKS).max(1));
    let stride = (side / 2).max(if rows == columns { spread.isqrt() } else { spread / height.min(width) });
    let corners = |length: usize, side: usize| (0..=length - side).step_by(if side == 1 { 1 } else { stride });
    let (transform, mut blocks) = (Transform::new(rows, columns), Vec::new());
    vectorised(
        #[inline(always)]
        || {
            for top in corners(height, rows) {
                for left in corners(width, columns) {
                    blocks.push(transform.measure(&picture[top * width + left..], width));
                }
            }
        },
    );
    blocks
}

type Square = [[f32; SIDE]; SIDE];

/// The cosine transform of blocks of one shape.
struct Transform {
    rows: usize,
    columns: usize,
    /// The bases, by position and then frequency.
    down: Square,
    across: Square,
    /// The weights that average the slow coefficients, and the fast ones.
    slow: Square,
    fast: Square,
}

impl Transform {
    fn new(rows: usize, columns: usize) -> Self {
        // About half of the coefficients are fast.
        let side = rows.max(columns);
        let cutoff = if rows == columns { side - usize::from(side == SIDE / 2) } else { side / 2 };
        let mean_over = |band: std::ops::Range<usize>| -> Square {
            let chosen = square(|u, v| f32::from(u < rows && v < columns && band.contains(&(u + v))));
            let count: f32 = chosen.as_flattened().iter().sum();
            square(|u, v| chosen[u][v] / count.max(1.0))
        };
        let (slow, fast) = (mean_over(1..cutoff), mean_over(cutoff..2 * SIDE));
        Self { rows, columns, down: cosines(rows), across: cosines(columns), slow, fast }
    }

    /// The block at the start of a `picture` of this `width`.
    #[inline(always)]
    fn measure(&self, picture: &[f32], width: usize) -> Block {
        // Taking out one of its values keeps a block exact on a large offset.
        let (base, mut lines) = (picture[0], [[0.0; SIDE]; SIDE]);
        for (y, line) in lines.iter_mut().enumerate().take(self.rows) {
            for (value, wave) in picture[y * width..][..self.columns].iter().zip(&self.across) {
                *line = std::array::from_fn(|v| line[v] + (value - base) * wave[v]);
            }
        }
        let (mut slow, mut fast, mut total) = ([0.0; SIDE], [0.0; SIDE], 0.0);
        for u in (0..self.rows).rev() {
            let mut row = [0.0; SIDE];
            for (line, wave) in lines.iter().zip(&self.down).take(self.rows) {
                row = std::array::from_fn(|v| row[v] + line[v] * wave[u]);
            }
            slow = std::array::from_fn(|v| slow[v] + row[v] * row[v] * self.slow[u][v]);
            fast = std::array::from_fn(|v| fast[v] + row[v] * row[v] * self.fast[u][v]);
            total = row[0];
        }
        let area = (self.rows * self.columns) as f32;
        Block { area, mean: base + total / area.sqrt(), slow: slow.iter().sum(), fast: fast.iter().sum() }
    }
}

fn square(value: impl Fn(usize, usize) -> f32) -> Square {
    std::array::from_fn(|row| std::array::from_fn(|column| value(row, column)))
}

/// The orthonormal cosine basis of this length.
fn cosines(length: usize) -> Square {
    let n = length as f32;
    square(|i, k| (PI * (i as f32 + 0.5) * k as f32 / n).cos() * ((1 + k.min(1)) as f32 / n).sqrt())
}

/// The blocks that hold noise alone.
pub fn quiet(blocks: &[Block]) -> Vec<Block> {
    /// Five standard deviations of a block's only fast coefficient. A chequer's corner has more, and nothing slow.
    const BY_CHANCE: f32 = 25.0;
    let share = QUIETEST.max(FEWEST_QUIET as f32 / blocks.len() as f32).min(0.5);
    let limit = stats::quantile(blocks.iter().map(|block| block.slow), share);
    let under = |limit: f32| blocks.iter().copied().filter(move |block| block.slow <= limit);
    let variance = |limit: f32| mean_of(under(limit), |block| block.fast);
    // Every block that is no busier than noise has a say in the end.
    let limit = limit.max(QUIET * variance(limit.max(variance(limit))));
    under(limit).filter(|block| block.fast <= BY_CHANCE * limit).collect()
}

/// The noise's standard deviation, or 0 with no blocks to tell.
pub fn level(blocks: &[Block]) -> f32 {
    mean_of(quiet(blocks), |block| block.fast).sqrt()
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
    let [means, fast]: [Vec<f32>; 2] =
        [|block: &Block| block.mean, |block: &Block| block.fast].map(|of| blocks.iter().map(of).collect());
    blocks.len() >= FEWEST && stats::deviation(&means).powi(2) * blocks[0].area < BY_CHANCE * stats::mean(&fast)
}

/// Leaves out constant blocks, which in a picture are saturated or padded, not free of noise;
/// unless they are most of it, as in a drawing.
pub fn without_constant(blocks: Vec<Block>) -> Vec<Block> {
    /// Noise has as much in the fast coefficients as in the slow; an edge has under this share.
    const FLAT_SPECTRUM: f32 = 0.25;
    let varying: Vec<Block> = blocks.iter().copied().filter(|block| block.fast > 0.0).collect();
    let slow = || stats::quantile(varying.iter().map(|block| block.slow), QUIETEST);
    if 2 * varying.len() > blocks.len() || level(&varying).powi(2) > FLAT_SPECTRUM * slow() { varying } else { blocks }
}
