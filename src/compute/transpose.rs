//! Transposing complex matrices on the CPU.

use rustfft::num_complex::Complex32;

/// A matrix's values, and how many lie from the start of one row to that of the next.
type Rows<T> = (T, usize);

/// Transposes a matrix of this shape.
pub fn transpose([height, width]: [usize; 2], from: Rows<&[Complex32]>, to: Rows<&mut [Complex32]>) {
    let (rows, columns) = transpose_tiles([height, width], from, (to.0, to.1));
    for row in 0..height {
        for column in if row < rows { columns } else { 0 }..width {
            to.0[column * to.1 + row] = from.0[row * from.1 + column];
        }
    }
}

/// Transposes as much as whole tiles cover, and returns how many rows and columns that was.
#[cfg(target_arch = "x86_64")]
fn transpose_tiles(
    [height, width]: [usize; 2],
    (from, from_pitch): Rows<&[Complex32]>,
    (to, to_pitch): Rows<&mut [Complex32]>,
) -> (usize, usize) {
    use std::arch::x86_64::__m256d;
    let Some(simd) = pulp::x86::V3::try_new() else { return (0, 0) };
    let (rows, columns) = (height / 4 * 4, width / 4 * 4);
    simd.vectorize(
        #[inline(always)]
        || {
            let avx = simd.avx;
            // Eight rows at a time fill whole cache lines of the output.
            for band in (0..rows).step_by(8) {
                for column in (0..columns).step_by(4) {
                    for row in (band..rows.min(band + 8)).step_by(4) {
                        let [a, b, c, d]: [__m256d; 4] = std::array::from_fn(|i| {
                            bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                                &from[(row + i) * from_pitch + column..][..4],
                            ))
                        });
                        let even = [avx._mm256_unpacklo_pd(a, b), avx._mm256_unpacklo_pd(c, d)];
                        let odd = [avx._mm256_unpackhi_pd(a, b), avx._mm256_unpackhi_pd(c, d)];
                        let tile = [
                            avx._mm256_permute2f128_pd::<0x20>(even[0], even[1]),
                            avx._mm256_permute2f128_pd::<0x20>(odd[0], odd[1]),
                            avx._mm256_permute2f128_pd::<0x31>(even[0], even[1]),
                            avx._mm256_permute2f128_pd::<0x31>(odd[0], odd[1]),
                        ];
                        for (i, line) in tile.into_iter().enumerate() {
                            to[(column + i) * to_pitch + row..][..4].copy_from_slice(&bytemuck::cast::<
                                _,
                                [Complex32; 4],
                            >(
                                line
                            ));
                        }
                    }
                }
            }
        },
    );
    (rows, columns)
}

#[cfg(not(target_arch = "x86_64"))]
fn transpose_tiles(_: [usize; 2], _: Rows<&[Complex32]>, _: Rows<&mut [Complex32]>) -> (usize, usize) {
    (0, 0)
}
