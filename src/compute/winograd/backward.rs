//! The gradient of the filters: each point's is the sum over patches of input × upstream gradient.

use pulp::Simd;

use super::transforms::{Picture, points_to_filters, scaled};

/// Inputs multiplied together: with two vectors of outputs each, they keep both of a core's multipliers busy.
const ROWS: usize = 4;

/// Patches transformed together. The sums are read and written once for all of them.
const BATCH: usize = 48;

/// The gradient `[3, 3, inputs, outputs]` of the filters that were correlated with `source`
/// `[count, height, width, inputs]`, given that of the result.
pub fn filter_gradient(source: &[f32], shape: [usize; 4], upstream: &[f32]) -> Vec<f32> {
    pulp::Arch::new().dispatch(Job { source, shape, upstream })
}

struct Job<'a> {
    source: &'a [f32],
    shape: [usize; 4],
    upstream: &'a [f32],
}

impl pulp::WithSimd for Job<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { source, shape: [count, height, width, inputs], upstream } = self;
        let (zero, outputs) = (simd.splat_f32s(0.0), upstream.len() / (count * height * width));
        let (ins, outs) = (inputs / S::F32_LANES, outputs / S::F32_LANES);
        // One spare patch keeps the 36 points from falling into the same cache sets.
        let (in_step, out_step) = ((BATCH + 1) * ins, (BATCH + 1) * outs);
        let (mut patches, mut gradients) = (vec![zero; 36 * in_step], vec![zero; 36 * out_step]);
        let (mut sums, outside) = (vec![zero; 36 * inputs * outs], vec![0.0; inputs.max(outputs)]);
        let (down, across) = (height.div_ceil(4), width.div_ceil(4));
        for first in (0..count * down * across).step_by(BATCH) {
            let filled = BATCH.min(count * down * across - first);
            for (slot, patch) in (first..first + filled).enumerate() {
                let (start, corner) =
                    (patch / (down * across) * height * width, [patch / across % down * 4, patch % across * 4]);
                let [input, output] = [(source, inputs), (upstream, outputs)].map(|(values, channels)| Picture {
                    values: &values[start * channels..],
                    height,
                    width,
                    outside: &outside[..channels],
                });
                input.patch_to_points(simd, corner, &mut patches[slot * ins..], in_step);
                output.outputs_to_points(simd, corner, &mut gradients[slot * outs..], out_step);
            }
            let points = patches.chunks(in_step).zip(gradients.chunks(out_step));
            for ((patches, gradients), sums) in points.zip(sums.chunks_mut(inputs * outs)) {
                let patches = &bytemuck::cast_slice(patches)[..filled * inputs];
                for v in (0..outs - 1).step_by(2) {
                    accumulate::<S, 2>(simd, patches, gradients, sums, [v, outs]);
                }
                if outs % 2 == 1 {
                    accumulate::<S, 1>(simd, patches, gradients, sums, [outs - 1, outs]);
                }
            }
        }
        points_to_filters(bytemuck::cast_slice(&sums))
    }
}

/// Adds patchesᵀ × gradients to `V` of the `outs` vectors in each row of the `sums`, from the `first` on.
#[inline(always)]
fn accumulate<S: Simd, const V: usize>(
    simd: S,
    patches: &[f32],
    gradients: &[S::f32s],
    sums: &mut [S::f32s],
    [first, outs]: [usize; 2],
) {
    let inputs = sums.len() / outs;
    for (block, rows) in sums.chunks_exact_mut(ROWS * outs).enumerate() {
        let mut held: [[S::f32s; V]; ROWS] =
            std::array::from_fn(|row| std::array::from_fn(|v| rows[row * outs + first + v]));
        for (patch, gradient) in patches.chunks_exact(inputs).zip(gradients.chunks_exact(outs)) {
            let (patch, gradient) = (&patch[ROWS * block..][..ROWS], &gradient[first..][..V]);
            for (held, &input) in held.iter_mut().zip(patch) {
                for (sum, &upstream) in held.iter_mut().zip(gradient) {
                    *sum = scaled(simd, input, upstream, *sum);
                }
            }
        }
        for (row, held) in rows.chunks_exact_mut(outs).zip(held) {
            row[first..][..V].copy_from_slice(&held);
        }
    }
}
