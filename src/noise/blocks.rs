//! Telling noise from signal in the cosine transforms of small blocks.
//!
//! White noise is spread evenly and independently over all coefficients, while signal keeps to the
//! slow ones. So blocks can be chosen for having quiet slow coefficients without biasing the fast
//! ones, which then hold noise alone (Ponomarenko et al., 2007).

use rayon::prelude::*;

use crate::compute::linalg::cosine;
use crate::compute::vectorised;
use crate::frames::{Array, ArrayExt};

/// The most blocks taken from one picture; they give the level to about half a percent.
const MOST_BLOCKS: usize = 12_000;

/// Blocks that take about half a millisecond.
const WORTH_A_THREAD: usize = 1000;

/// The side of a block: one vector of AVX2.
pub const SIDE: usize = 8;

/// A picture of fewer blocks than this a side gets smaller ones, so that some miss every edge.
const FEWEST_ACROSS: usize = 8;

/// One block's size and brightness, and the mean squares of some of its coefficients. Of 8×8 those are named by
/// the sum of their two frequencies: slow below 8, fast from there, and middle from 3 to 7.
#[derive(Clone, Copy)]
pub struct Block {
    pub area: f32,
    pub mean: f32,
    pub slow: f32,
    pub middle: f32,
    pub fast: f32,
    /// The middle ones with an even sum; and all other slow ones, by which a block can be chosen without
    /// biasing those.
    pub even: f32,
    pub structure: f32,
    /// The share of neighbours along a line that are exactly equal, and the least that others differ by.
    pub equal: f32,
    pub step: f32,
    /// How evenly the differences are spread: their mean size squared, over their mean square, over that of Gaussian
    /// noise. Edges and points have far less than 1.
    pub evenness: f32,
    /// The skewness of its values.
    pub skew: f32,
}

/// Values that differ by less than this share were rounded differently, as means of colours are.
const ROUNDING: f32 = 1e-6;

/// Blocks are made smaller where fewer than this share of them miss no sample.
const FEWEST_WHOLE: f32 = 0.05;

/// Blocks from all over a picture `[height, width]`; at most about `MOST_BLOCKS / parts` of them. They
/// hold no missing sample, and are made smaller, and then thinner, where too few of the usual size are whole.
pub fn blocks(picture: &[f32], shape: [usize; 2], parts: usize) -> Vec<Block> {
    let shortest = shape[0].min(shape[1]);
    let side = if (SIDE / 2..FEWEST_ACROSS * SIDE).contains(&shortest) { SIDE / 2 } else { SIDE };
    let whole = |block: [usize; 2]| {
        let mut blocks = of_shape(picture, shape, block, parts);
        let tried = blocks.len();
        blocks.retain(|block| !block.mean.is_nan());
        (blocks.len() as f32 >= FEWEST_WHOLE * tried as f32).then_some(blocks)
    };
    [[side; 2], [SIDE / 2; 2], [2; 2], [1, side], [side, 1]].into_iter().find_map(whole).unwrap_or_default()
}

pub fn of_shape(picture: &[f32], [height, width]: [usize; 2], block: [usize; 2], parts: usize) -> Vec<Block> {
    let (rows, columns) = (if height < block[0] { 1 } else { block[0] }, if width < block[1] { 1 } else { block[1] });
    if rows * columns == 1 {
        return Vec::new();
    }
    let (side, spread) = (rows.max(columns), (height * width * parts / MOST_BLOCKS).max(1));
    let stride = (side / 2).max(if rows == columns { spread.isqrt() } else { spread / height.min(width) });
    let corners = |length: usize, side: usize| (0..=length - side).step_by(if side == 1 { 1 } else { stride });
    let (transform, tops) = (Transform::new(rows, columns), corners(height, rows).collect::<Vec<_>>());
    let of_band = |tops: &[usize]| {
        let mut blocks = Vec::new();
        vectorised(
            #[inline(always)]
            || {
                for top in tops {
                    for left in corners(width, columns) {
                        blocks.push(transform.measure(&picture[top * width + left..], width));
                    }
                }
            },
        );
        blocks
    };
    tops.par_chunks(WORTH_A_THREAD.div_ceil(corners(width, columns).count())).map(of_band).collect::<Vec<_>>().concat()
}

type Square = [[f32; SIDE]; SIDE];

/// The cosine transform of blocks of one shape.
struct Transform {
    rows: usize,
    columns: usize,
    /// The bases, by position and then frequency.
    down: Square,
    across: Square,
    /// The weights that average each of a block's sets of coefficients, in the order of its fields.
    sets: [Square; 5],
}

impl Transform {
    fn new(rows: usize, columns: usize) -> Self {
        // About half of the coefficients are fast.
        let side = rows.max(columns);
        let cutoff = if rows == columns { side - usize::from(side == SIDE / 2) } else { side / 2 };
        let middle = 3 * side / SIDE..cutoff;
        let even = |sum: usize| middle.contains(&sum) && sum.is_multiple_of(2);
        let mean_over = |set: &dyn Fn(usize) -> bool| -> Square {
            let chosen = square(|u, v| f32::from(u < rows && v < columns && u + v > 0 && set(u + v)));
            let count: f32 = chosen.as_flattened().iter().sum();
            square(|u, v| chosen[u][v] / count.max(1.0))
        };
        let sets = [
            mean_over(&|sum| sum < cutoff),
            mean_over(&|sum| middle.contains(&sum)),
            mean_over(&|sum| sum >= cutoff),
            mean_over(&even),
            mean_over(&|sum| sum < cutoff && !even(sum)),
        ];
        Self { rows, columns, down: cosines(rows), across: cosines(columns), sets }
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
        let (mut powers, mut total) = ([[0.0; SIDE]; 5], 0.0);
        for u in (0..self.rows).rev() {
            let mut row = [0.0; SIDE];
            for (line, wave) in lines.iter().zip(&self.down).take(self.rows) {
                row = std::array::from_fn(|v| row[v] + line[v] * wave[u]);
            }
            for (power, set) in powers.iter_mut().zip(&self.sets) {
                *power = std::array::from_fn(|v| power[v] + row[v] * row[v] * set[u][v]);
            }
            total = row[0];
        }
        let (area, [slow, middle, fast, even, structure]) =
            ((self.rows * self.columns) as f32, powers.map(|power| power.iter().sum()));
        let [equal, step, evenness] = self.steps(picture, width);
        let mean = base + total / area.sqrt();
        let skew = self.skew(picture, width, mean);
        Block { area, mean, slow, middle, fast, even, structure, equal, step, evenness, skew }
    }

    #[inline(always)]
    fn skew(&self, picture: &[f32], width: usize, mean: f32) -> f32 {
        let [mut squares, mut cubes] = [[0.0; SIDE]; 2];
        for y in 0..self.rows {
            for (x, value) in picture[y * width..][..self.columns].iter().enumerate().take(SIDE) {
                let off = value - mean;
                (squares[x], cubes[x]) = (squares[x] + off * off, cubes[x] + off * off * off);
            }
        }
        let [square, cube] = [squares, cubes].map(|sums| sums.iter().sum::<f32>() / (self.rows * self.columns) as f32);
        cube / (square * square.sqrt())
    }

    /// A block's `equal`, `step` and `evenness`.
    #[inline(always)]
    fn steps(&self, picture: &[f32], width: usize) -> [f32; 3] {
        let (along, lines, pairs) =
            if self.rows > 1 { (width, self.rows - 1, self.columns) } else { (1, 1, self.columns - 1) };
        let ([mut equal, mut sizes, mut squares], mut least) = ([[0.0; SIDE]; 3], [f32::INFINITY; SIDE]);
        for y in 0..lines {
            for (x, (a, b)) in
                picture[y * width..][..pairs].iter().zip(&picture[y * width + along..]).enumerate().take(SIDE)
            {
                let step = (a - b).abs();
                (equal[x], sizes[x], squares[x]) =
                    (equal[x] + f32::from(step == 0.0), sizes[x] + step, squares[x] + step * step);
                least[x] = if step > ROUNDING * a.abs() && step < least[x] { step } else { least[x] };
            }
        }
        let [equal, size, square] =
            [equal, sizes, squares].map(|sums| sums.iter().sum::<f32>() / (lines * pairs) as f32);
        [equal, least.into_iter().fold(f32::INFINITY, f32::min), size * size / square * std::f32::consts::FRAC_PI_2]
    }
}

/// Each channel's blocks in some `parts` `[channels, height, width]`, as a function finds them in one plane.
pub fn by_channel(parts: &[Array], of_plane: impl Fn(&[f32], [usize; 2]) -> Vec<Block>) -> Vec<Vec<Block>> {
    let of_channel = |channel: usize| {
        let of_part = |part: &Array| {
            let shape = [part.shape()[1], part.shape()[2]];
            of_plane(&part.values()[channel * shape[0] * shape[1]..][..shape[0] * shape[1]], shape)
        };
        parts.iter().flat_map(of_part).collect()
    };
    (0..parts[0].shape()[0]).map(of_channel).collect()
}

fn square(value: impl Fn(usize, usize) -> f32) -> Square {
    std::array::from_fn(|row| std::array::from_fn(|column| value(row, column)))
}

/// The orthonormal cosine basis of this length.
fn cosines(length: usize) -> Square {
    square(|i, k| cosine(i, k, length))
}
