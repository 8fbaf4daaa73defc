//! The 3×3 convolution on the CPU, by Winograd's F(4×4, 3×3) as Lavin and Gray give it.
//!
//! A 6×6 patch and a filter are each transformed so that their product, point by point, transforms
//! back into 4×4 outputs: 36 multiplications for what directly takes 144. Summed over channels, each
//! of the 36 points is a matrix product. Everything is vectorised along the channels.

use pulp::Simd;
use rayon::prelude::*;

/// Both numbers of channels must be multiples of this, the most lanes that a vector has.
pub const CHANNEL_STEP: usize = 16;

/// Patches multiplied together: with two vectors of channels each, they fill AVX2's 16 registers.
const ROWS: usize = 6;

/// Patches transformed together, so that they stay in a core's cache.
const BATCH: usize = 4 * ROWS;

/// Correlates `source` `[count, height, width, inputs]` with `weights` `[3, 3, inputs, outputs]`.
pub fn correlate(source: &[f32], [count, height, width, inputs]: [usize; 4], weights: &[f32]) -> Vec<f32> {
    let outputs = weights.len() / (9 * inputs);
    let (filters, mut result) = (transformed(weights), vec![0.0; count * height * width * outputs]);
    // A band is four rows of one picture.
    let mut bands: Vec<Band> = (result
        .chunks_mut(height * width * outputs)
        .zip(source.chunks(height * width * inputs)))
    .flat_map(|(output, picture)| {
        output.chunks_mut(4 * width * outputs).enumerate().map(move |(i, output)| Band { picture, top: 4 * i, output })
    })
    .collect();
    bands.par_chunks_mut((8 * BATCH).div_ceil(width.div_ceil(4))).for_each(|bands| {
        pulp::Arch::new().dispatch(Job { bands, filters: &filters, height, width, inputs, outputs });
    });
    result
}

/// The filters `[6, 6, inputs, outputs]`.
fn transformed(weights: &[f32]) -> Vec<f32> {
    let along = |taps: &[f32]| {
        let (a, rest) = taps.split_at(taps.len() / 3);
        let (b, c) = rest.split_at(a.len());
        let mut points = Vec::with_capacity(2 * taps.len());
        for [u, v, w] in [[6., 0., 0.], [-4., -4., -4.], [-4., 4., -4.], [1., 2., 4.], [1., -2., 4.], [0., 0., 24.]] {
            points.extend(a.iter().zip(b).zip(c).map(|((a, b), c)| (u * a + v * b + w * c) * (1.0 / 24.0)));
        }
        points
    };
    along(&weights.chunks(weights.len() / 3).map(along).collect::<Vec<_>>().concat())
}

struct Band<'a> {
    picture: &'a [f32],
    top: usize,
    output: &'a mut [f32],
}

struct Job<'a, 'b> {
    bands: &'a mut [Band<'b>],
    filters: &'a [f32],
    height: usize,
    width: usize,
    inputs: usize,
    outputs: usize,
}

impl pulp::WithSimd for Job<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { bands, filters, height, width, inputs, outputs } = self;
        let (zero, lanes) = (simd.splat_f32s(0.0), S::F32_LANES);
        let (ins, outs, across) = (inputs / lanes, outputs / lanes, width.div_ceil(4));
        // One spare patch keeps the 36 points from falling into the same cache sets.
        let (in_step, out_step) = ((BATCH + 1) * ins, (BATCH + 1) * outs);
        let (mut patches, mut products) = (vec![zero; 36 * in_step], vec![zero; 36 * out_step]);
        let (total, outside) = (bands.len() * across, vec![zero; ins]);
        for first in (0..total).step_by(BATCH) {
            let count = BATCH.min(total - first);
            for slot in 0..count {
                let (band, left) = (&bands[(first + slot) / across], (first + slot) % across * 4);
                let mut pixels = [&outside[..]; 36];
                for (i, pixel) in pixels.iter_mut().enumerate() {
                    let (y, x) = ((band.top + i / 6).wrapping_sub(1), (left + i % 6).wrapping_sub(1));
                    if y < height && x < width {
                        *pixel = S::as_simd_f32s(&band.picture[(y * width + x) * inputs..][..inputs]).0;
                    }
                }
                for v in 0..ins {
                    let mut rows = [[zero; 6]; 6];
                    for (row, p) in rows.iter_mut().zip(pixels.as_chunks::<6>().0) {
                        *row = spread(simd, [p[0][v], p[1][v], p[2][v], p[3][v], p[4][v], p[5][v]]);
                    }
                    for x in 0..6 {
                        for (y, value) in spread(simd, column(&rows, x)).into_iter().enumerate() {
                            patches[(6 * y + x) * in_step + slot * ins + v] = value;
                        }
                    }
                }
            }

            let points = patches.chunks(in_step).zip(products.chunks_mut(out_step));
            for ((patches, products), filters) in points.zip(filters.chunks(inputs * outputs)) {
                let patches = &bytemuck::cast_slice(patches)[..count.next_multiple_of(ROWS) * inputs];
                for v in (0..outs - 1).step_by(2) {
                    multiply::<S, 2>(simd, patches, S::as_simd_f32s(filters).0, products, [v, outs]);
                }
                if outs % 2 == 1 {
                    multiply::<S, 1>(simd, patches, S::as_simd_f32s(filters).0, products, [outs - 1, outs]);
                }
            }

            for slot in 0..count {
                let (band, left) = (&mut bands[(first + slot) / across], (first + slot) % across * 4);
                let output = S::as_mut_simd_f32s(band.output).0;
                for v in 0..outs {
                    let mut rows = [[zero; 4]; 6];
                    for (y, row) in rows.iter_mut().enumerate() {
                        let (p, s) = (&products[6 * y * out_step + slot * outs + v..], out_step);
                        *row = gather(simd, [p[0], p[s], p[2 * s], p[3 * s], p[4 * s], p[5 * s]]);
                    }
                    for x in 0..(width - left).min(4) {
                        for (y, value) in gather(simd, column(&rows, x)).into_iter().enumerate() {
                            if let Some(place) = output.get_mut((y * width + left + x) * outs + v) {
                                *place = value;
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn column<T: Copy, const N: usize>(rows: &[[T; N]; 6], x: usize) -> [T; 6] {
    [rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]]
}

/// `factor · a + b`.
#[inline(always)]
fn scaled<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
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
fn gather<S: Simd>(simd: S, [a, b, c, d, e, f]: [S::f32s; 6]) -> [S::f32s; 4] {
    let (sums, differences) = ([simd.add_f32s(b, c), simd.add_f32s(d, e)], [simd.sub_f32s(b, c), simd.sub_f32s(d, e)]);
    [
        simd.add_f32s(simd.add_f32s(a, sums[0]), sums[1]),
        scaled(simd, 2.0, differences[1], differences[0]),
        scaled(simd, 4.0, sums[1], sums[0]),
        scaled(simd, 8.0, differences[1], simd.add_f32s(differences[0], f)),
    ]
}

/// `V` of the `outs` vectors in each row of patches × filters, from the `first` on.
#[inline(always)]
fn multiply<S: Simd, const V: usize>(
    simd: S,
    patches: &[f32],
    filters: &[S::f32s],
    products: &mut [S::f32s],
    [first, outs]: [usize; 2],
) {
    let inputs = filters.len() / outs;
    for (patches, products) in patches.chunks_exact(ROWS * inputs).zip(products.chunks_exact_mut(ROWS * outs)) {
        let rows: [&[f32]; ROWS] = std::array::from_fn(|row| &patches[row * inputs..][..inputs]);
        let mut sums = [[simd.splat_f32s(0.0); V]; ROWS];
        for input in 0..inputs {
            let filter = &filters[input * outs + first..][..V];
            for (sums, row) in sums.iter_mut().zip(rows) {
                for (sum, &weight) in sums.iter_mut().zip(filter) {
                    *sum = scaled(simd, row[input], weight, *sum);
                }
            }
        }
        for (products, sums) in products.chunks_exact_mut(outs).zip(sums) {
            products[first..][..V].copy_from_slice(&sums);
        }
    }
}
