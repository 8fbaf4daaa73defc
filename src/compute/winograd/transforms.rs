//! The transforms of patches, filters and outputs: Lavin and Gray's Bᵀ, G and Aᵀ, and two transposes.

use pulp::Simd;

/// Both numbers of channels must be multiples of this, the most lanes that a vector has.
pub const CHANNEL_STEP: usize = 16;

/// 24 G.
const FILTER: [[f32; 3]; 6] =
    [[6., 0., 0.], [-4., -4., -4.], [-4., 4., -4.], [1., 2., 4.], [1., -2., 4.], [0., 0., 24.]];

/// Filters `[3, 3, inputs, outputs]` as points `[6, 6, inputs, outputs]`.
pub fn filters_to_points(weights: &[f32]) -> Vec<f32> {
    on_both_axes(weights, FILTER)
}

/// The transpose of [`filters_to_points`].
pub fn points_to_filters(points: &[f32]) -> Vec<f32> {
    on_both_axes::<6, 3>(points, std::array::from_fn(|tap| FILTER.map(|point| point[tap])))
}

/// `[FROM, FROM, size]` to `[TO, TO, size]`, through a 24th of the `matrix` along each axis.
fn on_both_axes<const FROM: usize, const TO: usize>(values: &[f32], matrix: [[f32; FROM]; TO]) -> Vec<f32> {
    type Run = [f32; 4 * CHANNEL_STEP];
    let mix = |weights: [f32; FROM], runs: [&Run; FROM]| -> Run {
        let mut sums = [0.0; _];
        for (weight, run) in weights.into_iter().zip(runs) {
            sums.iter_mut().zip(run).for_each(|(sum, value)| *sum += weight * (1.0 / 24.0) * value);
        }
        sums
    };
    let runs: &[Run] = values.as_chunks().0;
    let size = runs.len() / (FROM * FROM);
    let mut result = vec![0.0; values.len() / (FROM * FROM) * TO * TO];
    for i in 0..size {
        let rows: [[Run; TO]; FROM] = std::array::from_fn(|y| {
            matrix.map(|weights| mix(weights, std::array::from_fn(|x| &runs[(y * FROM + x) * size + i])))
        });
        for (y, x) in (0..TO * TO).map(|point| (point / TO, point % TO)) {
            result.as_chunks_mut().0[(y * TO + x) * size + i] = mix(matrix[y], rows.each_ref().map(|row| &row[x]));
        }
    }
    result
}

/// One picture `[height, width, channels]`, which is zero beyond its edges.
#[derive(Clone, Copy)]
pub struct Picture<'a> {
    pub values: &'a [f32],
    pub height: usize,
    pub width: usize,
    pub outside: &'a [f32],
}

impl<'a> Picture<'a> {
    /// The pixels of a square at this corner, which may have wrapped below zero.
    #[inline(always)]
    fn square<S: Simd, const N: usize>(self, [top, left]: [usize; 2]) -> [[&'a [S::f32s]; N]; N] {
        let channels = self.outside.len();
        let mut pixels = [[S::as_simd_f32s(self.outside).0; N]; N];
        for (i, pixel) in pixels.as_flattened_mut().iter_mut().enumerate() {
            let (y, x) = (top.wrapping_add(i / N), left.wrapping_add(i % N));
            if y < self.height && x < self.width {
                *pixel = S::as_simd_f32s(&self.values[(y * self.width + x) * channels..][..channels]).0;
            }
        }
        pixels
    }

    /// Writes the 36 points of the patch around the 4×4 pixels at this corner, `step` apart.
    #[inline(always)]
    pub fn patch_to_points<S: Simd>(self, simd: S, [top, left]: [usize; 2], points: &mut [S::f32s], step: usize) {
        let pixels = self.square::<S, 6>([top.wrapping_sub(1), left.wrapping_sub(1)]);
        for v in 0..self.outside.len() / S::F32_LANES {
            let mut rows = [[simd.splat_f32s(0.0); 6]; 6];
            for (row, p) in rows.iter_mut().zip(&pixels) {
                *row = spread(simd, [p[0][v], p[1][v], p[2][v], p[3][v], p[4][v], p[5][v]]);
            }
            for x in 0..6 {
                for (y, value) in spread(simd, column(&rows, x)).into_iter().enumerate() {
                    points[(6 * y + x) * step + v] = value;
                }
            }
        }
    }

    /// The same for the gradient of those 4×4 outputs.
    #[inline(always)]
    pub fn outputs_to_points<S: Simd>(self, simd: S, corner: [usize; 2], points: &mut [S::f32s], step: usize) {
        let pixels = self.square::<S, 4>(corner);
        for v in 0..self.outside.len() / S::F32_LANES {
            let mut rows = [[simd.splat_f32s(0.0); 6]; 4];
            for (row, p) in rows.iter_mut().zip(&pixels) {
                *row = scatter(simd, [p[0][v], p[1][v], p[2][v], p[3][v]]);
            }
            for x in 0..6 {
                for (y, value) in scatter(simd, rows.map(|row| row[x])).into_iter().enumerate() {
                    points[(6 * y + x) * step + v] = value;
                }
            }
        }
    }
}

#[inline(always)]
pub fn column<T: Copy, const N: usize>(rows: &[[T; N]; 6], x: usize) -> [T; 6] {
    [rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]]
}

/// `factor · a + b`.
#[inline(always)]
pub fn scaled<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), a, b)
}

/// The transform of six inputs.
#[inline(always)]
fn spread<S: Simd>(simd: S, [a, b, c, d, e, f]: [S::f32s; 6]) -> [S::f32s; 6] {
    let (even, odd) = (scaled(simd, -4.0, c, e), scaled(simd, -4.0, b, d));
    let (near, far) = (simd.sub_f32s(e, c), simd.sub_f32s(d, b));
    [
        scaled(simd, 4.0, a, scaled(simd, -5.0, c, e)),
        simd.add_f32s(even, odd),
        simd.sub_f32s(even, odd),
        scaled(simd, 2.0, far, near),
        scaled(simd, -2.0, far, near),
        scaled(simd, 4.0, b, scaled(simd, -5.0, d, f)),
    ]
}

/// The four outputs of six products.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, [a, b, c, d, e, f]: [S::f32s; 6]) -> [S::f32s; 4] {
    let (sums, differences) = ([simd.add_f32s(b, c), simd.add_f32s(d, e)], [simd.sub_f32s(b, c), simd.sub_f32s(d, e)]);
    [
        simd.add_f32s(simd.add_f32s(a, sums[0]), sums[1]),
        scaled(simd, 2.0, differences[1], differences[0]),
        scaled(simd, 4.0, sums[1], sums[0]),
        scaled(simd, 8.0, differences[1], simd.add_f32s(differences[0], f)),
    ]
}

/// The transpose of [`gather`].
#[inline(always)]
fn scatter<S: Simd>(simd: S, [a, b, c, d]: [S::f32s; 4]) -> [S::f32s; 6] {
    let (even, odd) = (simd.add_f32s(a, c), simd.add_f32s(b, d));
    let (near, far) = (scaled(simd, 4.0, c, a), scaled(simd, 4.0, d, b));
    [
        a,
        simd.add_f32s(even, odd),
        simd.sub_f32s(even, odd),
        scaled(simd, 2.0, far, near),
        scaled(simd, -2.0, far, near),
        d,
    ]
}
