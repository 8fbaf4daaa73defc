//! Transposing complex matrices on the CPU.

use rustfft::num_complex::Complex32;

/// The rows that are best transposed together: they fill two cache lines of the result.
pub const BAND: usize = 16;

/// A matrix's values, and how many lie from the start of one row to that of the next.
type Rows<T> = (T, usize);

/// Transposes a matrix of this shape.
pub fn transpose([height, width]: [usize; 2], from: Rows<&[Complex32]>, to: Rows<&mut [Complex32]>) {
    let rows = in_bands::<BAND>(0, [height, width], from, (to.0, to.1));
    let rows = in_bands::<4>(rows, [height, width], from, (to.0, to.1));
    for row in 0..height {
        for column in if row < rows { width / 2 * 2 } else { 0 }..width {
            to.0[column * to.1 + row] = from.0[row * from.1 + column];
        }
    }
}

/// Transposes pairs of columns in whole bands of `ROWS` from the `first` row on, and returns the row where those end.
#[cfg(target_arch = "x86_64")]
fn in_bands<const ROWS: usize>(
    first: usize,
    [height, width]: [usize; 2],
    (from, from_pitch): Rows<&[Complex32]>,
    (to, to_pitch): Rows<&mut [Complex32]>,
) -> usize {
    let Some(simd) = pulp::x86::V3::try_new() else { return first };
    let (avx, end) = (simd.avx, height - (height - first) % ROWS);
    simd.vectorize(
        #[inline(always)]
        || {
            for top in (first..end).step_by(ROWS) {
                let rows: [&[[Complex32; 2]]; ROWS] =
                    std::array::from_fn(|i| &from[(top + i) * from_pitch..].as_chunks().0[..width / 2]);
                for pair in 0..width / 2 {
                    let mut lines = [[Complex32::ZERO; ROWS]; 2];
                    for (i, rows) in rows.as_chunks::<4>().0.iter().enumerate() {
                        let half = |row: usize| bytemuck::cast(rows[row][pair]);
                        let (a, b) = (avx._mm256_set_m128d(half(2), half(0)), avx._mm256_set_m128d(half(3), half(1)));
                        lines[0].as_chunks_mut::<4>().0[i] = bytemuck::cast(avx._mm256_unpacklo_pd(a, b));
                        lines[1].as_chunks_mut::<4>().0[i] = bytemuck::cast(avx._mm256_unpackhi_pd(a, b));
                    }
                    for (column, line) in (2 * pair..).zip(&lines) {
                        to[column * to_pitch + top..][..ROWS].copy_from_slice(line);
                    }
                }
            }
        },
    );
    end
}

#[cfg(not(target_arch = "x86_64"))]
fn in_bands<const ROWS: usize>(first: usize, _: [usize; 2], _: Rows<&[Complex32]>, _: Rows<&mut [Complex32]>) -> usize {
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_changes_places_and_the_gaps_stay() {
        for [height, width] in [[1, 1], [3, 8], [16, 2], [39, 21]] {
            let value = |row: usize, column: usize| Complex32::new(row as f32, column as f32);
            let from: Vec<_> = (0..height * (width + 1)).map(|i| value(i / (width + 1), i % (width + 1))).collect();
            let mut to = vec![-Complex32::ONE; width * (height + 2)];
            transpose([height, width], (&from, width + 1), (&mut to, height + 2));
            for (i, &found) in to.iter().enumerate() {
                let (column, row) = (i / (height + 2), i % (height + 2));
                assert_eq!(found, if row < height { value(row, column) } else { -Complex32::ONE });
            }
        }
    }
}
