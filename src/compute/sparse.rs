//! Products with a matrix whose entries mostly do not count, on the CPU.

use pulp::Simd;

/// Vectors of a row that are summed at once: with the factor, they stay in AVX2's 16 registers.
const PANEL: usize = 8;

/// The fewest columns of a dense matrix: one panel of the widest vectors.
pub const NARROWEST: usize = 16 * PANEL;

/// Rows of a dense matrix that are used together, so that their panel stays in a core's first cache.
const BAND: usize = 104;

/// The positive entries of a matrix, and any NaN, so that a divergence still shows.
pub struct Positives {
    shape: [usize; 2],
    /// Each one's column and value, by band of columns and then by row.
    entries: Vec<(u32, f32)>,
    /// Where each band's rows begin, and where the last ends.
    starts: Vec<usize>,
}

impl Positives {
    /// Of the matrix whose rows and columns lie these `strides` apart in `values`.
    pub fn new(values: &[f32], shape: [usize; 2], strides: [usize; 2]) -> Self {
        let (mut entries, mut starts, mut count) = (vec![(0, 0.0); values.len()], vec![0], 0);
        for band in (0..shape[1]).step_by(BAND) {
            for row in 0..shape[0] {
                // Every entry is written, and the next overwrites it unless it counts: there is no branch to mispredict.
                for column in band..shape[1].min(band + BAND) {
                    let value = values[row * strides[0] + column * strides[1]];
                    entries[count] = (column as u32, value);
                    count += usize::from(value > 0.0 || value.is_nan());
                }
                starts.push(count);
            }
        }
        entries.truncate(count);
        Self { shape, entries, starts }
    }

    /// Their share of all entries.
    pub fn share(&self) -> f32 {
        self.entries.len() as f32 / (self.shape[0] * self.shape[1]) as f32
    }

    /// Their product with `dense`, which has a row for each of their columns.
    pub fn times(&self, dense: &[f32]) -> Vec<f32> {
        pulp::Arch::new().dispatch(Times(self, dense))
    }

    /// The entries of `left · rightᵀ` that lie where these do, and zeros elsewhere.
    pub fn sample(&self, left: &[f32], right: &[f32]) -> Vec<f32> {
        pulp::Arch::new().dispatch(Sample(self, left, right))
    }

    /// Each row of each band: its number and its entries.
    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = (usize, &[(u32, f32)])> {
        (0..self.shape[0]).cycle().zip(self.starts.windows(2).map(|span| &self.entries[span[0]..span[1]]))
    }
}

struct Times<'a>(&'a Positives, &'a [f32]);

impl pulp::WithSimd for Times<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self(positives, dense) = self;
        let ([rows, inner], span) = (positives.shape, PANEL * S::F32_LANES);
        let width = dense.len() / inner;
        let (mut product, zeros) = (vec![0.0; rows * width], [simd.splat_f32s(0.0); PANEL]);
        let mut panel = vec![zeros; rows];
        // The last panel overlaps the one before it.
        for left in (0..width).step_by(span).map(|left| left.min(width - span)) {
            for (row, entries) in positives.rows() {
                let mut sums = panel[row];
                for &(column, value) in entries {
                    let weights = S::as_simd_f32s(&dense[column as usize * width + left..][..span]).0;
                    for (sum, &weight) in sums.iter_mut().zip(weights) {
                        *sum = simd.mul_add_e_f32s(simd.splat_f32s(value), weight, *sum);
                    }
                }
                panel[row] = sums;
            }
            for (row, sums) in product.chunks_exact_mut(width).zip(&mut panel) {
                S::as_mut_simd_f32s(&mut row[left..][..span]).0.copy_from_slice(sums);
                *sums = zeros;
            }
        }
        product
    }
}

struct Sample<'a>(&'a Positives, &'a [f32], &'a [f32]);

impl pulp::WithSimd for Sample<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        /// Inner products that share each load of the left row.
        const GROUP: usize = 6;
        let Self(positives, left, right) = self;
        let ([rows, columns], width) = (positives.shape, left.len() / positives.shape[0]);
        let mut sampled = vec![0.0; rows * columns];
        for (row, entries) in positives.rows() {
            let (own, own_rest) = S::as_simd_f32s(&left[row * width..][..width]);
            for group in entries.chunks(GROUP) {
                // A short group is filled up with its last entry.
                let mut others = [own; GROUP];
                for (i, other) in others.iter_mut().enumerate() {
                    let column = group[i.min(group.len() - 1)].0 as usize;
                    *other = &S::as_simd_f32s(&right[column * width..][..width]).0[..own.len()];
                }
                let mut sums = [simd.splat_f32s(0.0); GROUP];
                for (i, &value) in own.iter().enumerate() {
                    for (sum, other) in sums.iter_mut().zip(others) {
                        *sum = simd.mul_add_e_f32s(value, other[i], *sum);
                    }
                }
                for (&(column, _), sum) in group.iter().zip(sums) {
                    let rest = own_rest.iter().zip(&right[(column as usize + 1) * width - own_rest.len()..]);
                    sampled[row * columns + column as usize] =
                        simd.reduce_sum_f32s(sum) + rest.map(|(a, b)| a * b).sum::<f32>();
                }
            }
        }
        sampled
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::frames::ArrayExt;

    #[test]
    fn the_widest_vectors_give_what_this_processor_s_do() {
        let [units, dense, upstream] =
            [[9, 120], [120, 150], [9, 150]].map(|shape| noise(&shape, shape[0]).into_values());
        let (positives, wide) = (Positives::new(&units, [9, 120], [120, 1]), pulp::Scalar512b);
        assert_close(&wide.vectorize(Times(&positives, &dense)), &positives.times(&dense), 1e-6);
        let sampled = wide.vectorize(Sample(&positives, &upstream, &dense));
        assert_close(&sampled, &positives.sample(&upstream, &dense), 1e-6);
    }
}
