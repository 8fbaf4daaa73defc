//! The convolution itself.

use pulp::Simd;
use rayon::prelude::*;

use super::transforms::{Picture, column, filters_to_points, gather, scaled};

/// Patches multiplied together: with two vectors of channels each, they fill AVX2's 16 registers.
const ROWS: usize = 6;

/// Patches transformed together, so that they stay in a core's cache.
const BATCH: usize = 4 * ROWS;

/// About the most patches in a thread's turn.
const TURN: usize = 8 * BATCH;

/// Filters as points `[6, 6, inputs, outputs]`, but in the order in which the products read them: each point has all inputs
/// for two vectors of outputs, then for the next two.
#[derive(Debug)]
pub struct Points(Vec<f32>);

impl Points {
    /// Of `weights` `[3, 3, inputs, outputs]`.
    pub fn new(weights: &[f32], outputs: usize) -> Self {
        pulp::Arch::new().dispatch(Packing { points: filters_to_points(weights), outputs })
    }
}

struct Packing {
    points: Vec<f32>,
    outputs: usize,
}

impl pulp::WithSimd for Packing {
    type Output = Points;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Points {
        let Self { mut points, outputs } = self;
        let (size, mut plain) = (points.len() / 36, Vec::new());
        for point in points.chunks_mut(size) {
            point.clone_into(&mut plain);
            for (input, row) in plain.chunks(outputs).enumerate() {
                for (panel, own) in
                    point.chunks_mut(size / outputs * 2 * S::F32_LANES).zip(row.chunks(2 * S::F32_LANES))
                {
                    panel[input * own.len()..][..own.len()].copy_from_slice(own);
                }
            }
        }
        Points(points)
    }
}

/// Adds to the `result` the correlation of `source` `[count, height, width, inputs]` with some `filters`, and raises the
/// sums to the `least`.
pub fn correlate(source: &[f32], shape: [usize; 4], Points(filters): &Points, result: &mut [f32], least: f32) {
    let [_, height, width, inputs] = shape;
    let outputs = filters.len() / (36 * inputs);
    // A band is four rows of one picture.
    let mut bands: Vec<Band> = (result
        .chunks_mut(height * width * outputs)
        .zip(source.chunks(height * width * inputs)))
    .flat_map(|(output, picture)| {
        output.chunks_mut(4 * width * outputs).enumerate().map(move |(i, output)| Band { picture, top: 4 * i, output })
    })
    .collect();
    let turns = (bands.len() * width.div_ceil(4)).div_ceil(TURN).next_multiple_of(rayon::current_num_threads());
    let each = bands.len().div_ceil(turns.max(1)).max(1);
    bands.par_chunks_mut(each).with_max_len(1).for_each(|bands| {
        pulp::Arch::new().dispatch(Job { bands, filters, height, width, inputs, outputs, least });
    });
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
    least: f32,
}

impl pulp::WithSimd for Job<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { bands, filters, height, width, inputs, outputs, least } = self;
        let (zero, lanes) = (simd.splat_f32s(0.0), S::F32_LANES);
        let (ins, outs, across) = (inputs / lanes, outputs / lanes, width.div_ceil(4));
        // One spare patch keeps the points from falling into the same cache sets. A point's products take the place of the
        // patches of the point before, which are used up and still in the cache.
        let step = (BATCH + 1) * ins.max(outs);
        let mut points = vec![zero; 37 * step];
        let (total, outside) = (bands.len() * across, vec![0.0; inputs]);
        for first in (0..total).step_by(BATCH) {
            let count = BATCH.min(total - first);
            for slot in 0..count {
                let (band, left) = (&bands[(first + slot) / across], (first + slot) % across * 4);
                let picture = Picture { values: band.picture, height, width, outside: &outside };
                picture.patch_to_points(simd, [band.top, left], &mut points[step + slot * ins..], step);
            }

            for (point, filters) in filters.chunks(inputs * outputs).enumerate() {
                let (products, patches) = points[point * step..].split_at_mut(step);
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
                        let (p, s) = (&points[6 * y * step + slot * outs + v..], step);
                        *row = gather(simd, [p[0], p[s], p[2 * s], p[3 * s], p[4 * s], p[5 * s]]);
                    }
                    for x in 0..(width - left).min(4) {
                        for (y, value) in gather(simd, column(&rows, x)).into_iter().enumerate() {
                            if let Some(place) = output.get_mut((y * width + left + x) * outs + v) {
                                *place = simd.max_f32s(simd.splat_f32s(least), simd.add_f32s(*place, value));
                            }
                        }
                    }
                }
            }
        }
    }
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
    let filters = &filters[first * inputs..].as_chunks::<V>().0[..inputs];
    for (patches, products) in patches.chunks_exact(ROWS * inputs).zip(products.chunks_exact_mut(ROWS * outs)) {
        let rows: [&[f32]; ROWS] = std::array::from_fn(|row| &patches[row * inputs..][..inputs]);
        let mut sums = [[simd.splat_f32s(0.0); V]; ROWS];
        for (input, filter) in filters.iter().enumerate() {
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
