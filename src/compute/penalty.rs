//! A sparsity penalty fused with the convolution before it.

use std::f32::consts::{LN_2, LOG2_E};

use burn::tensor::Tensor;
use rustfft::num_complex::Complex32;

use super::custom::attach;
use super::fourier::{Fourier, add_cross, complex};
use super::host::{lend, vector};
use super::products::{Plain, Product};
use super::spectrum::Spectra;

/// A function of one sample that is lower, at equal energy, for sparser signals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Penalty {
    /// μ log cosh(z/μ), a smooth |z| (Shi & Chi, eq. 5).
    LogCosh {
        /// μ, the width of the smooth part.
        mu: f32,
    },
    /// −z⁴/4 (Shi & Chi, §4).
    Quartic,
}

impl Fourier {
    /// Σ penalty(frames ⊛ kernel), differentiable in the kernel; `None` off the CPU.
    ///
    /// Each pair of frames stays in cache from the inverse transform, through the penalty, to the
    /// forward transform of its slope, so the gradient is ready when autodiff asks for it.
    pub fn fused_penalty(&self, spectra: &Spectra, kernel: Tensor<1>, penalty: Penalty) -> Option<Tensor<1>> {
        if self.gpu.is_some() {
            return None;
        }
        let (size, plan) = (self.size(), &self.plan);
        let (pairs, taps) = (lend(&spectra.pairs), lend(&kernel));
        let (total, gradient) = plan.with_work(
            #[inline(always)]
            |work| {
                plan.forward_real(&taps, work);
                let filter: Vec<Complex32> = work.data.iter().map(|gain| gain / size as f32).collect();
                let (mut total, mut cross) = (0.0, vec![Complex32::ZERO; size]);
                for block in complex(&pairs).chunks(plan.block()) {
                    work.data.resize(block.len(), Complex32::ZERO);
                    for (output, pair) in work.data.chunks_exact_mut(size).zip(block.chunks_exact(size)) {
                        Plain.overwrite(output, pair, &filter);
                    }
                    plan.inverse(work);
                    total += penalty.sum_and_differentiate(bytemuck::cast_slice_mut(&mut work.data));
                    plan.forward(work);
                    add_cross(&mut cross, block, &work.data);
                }
                work.data.clone_from(&cross);
                let mut gradient = Vec::new();
                plan.inverse_real(work, &mut gradient);
                (total, gradient)
            },
        );
        let gradient = vector(gradient, self.device());
        Some(attach([kernel], vector(vec![total as f32], self.device()), move |_, upstream| {
            gradient.clone() * upstream
        }))
    }
}

/// Independent running sums, so that the compiler can keep them in vector registers.
const LANES: usize = 16;

/// Steps between logarithms: a product at most doubles per step, and all lanes together must stay an `f64`.
const RUN: usize = 60;

impl Penalty {
    /// Returns the penalty's sum, and replaces each sample by the penalty's slope there.
    #[inline(always)]
    fn sum_and_differentiate(self, samples: &mut [f32]) -> f64 {
        // Both penalties are zero at zero, so the last lanes can be padded.
        let (whole, rest) = samples.as_chunks_mut::<LANES>();
        let mut last = [[0.0; LANES]];
        last[0][..rest.len()].copy_from_slice(rest);
        let mut total = self.run(&mut last);
        rest.copy_from_slice(&last[0][..rest.len()]);
        for run in whole.chunks_mut(RUN) {
            total += self.run(run);
        }
        total
    }

    #[inline(always)]
    fn run(self, run: &mut [[f32; LANES]]) -> f64 {
        let (mut sums, mut products) = ([0.0; LANES], [1.0; LANES]);
        match self {
            // With e = exp(−2|z|/μ): the penalty is |z| + μ log((1 + e)/2), its slope ±(1 − e)/(1 + e).
            Self::LogCosh { mu } => {
                let rate = -2.0 * LOG2_E / mu;
                for samples in run.iter_mut() {
                    for lane in 0..LANES {
                        let z = samples[lane];
                        let e = exp2(z.abs() * rate);
                        sums[lane] += z.abs();
                        products[lane] *= 1.0 + e;
                        samples[lane] = ((1.0 - e) / (1.0 + e)).copysign(z);
                    }
                }
                let logs = products.iter().map(|&product| f64::from(product)).product::<f64>();
                let halves = (run.len() * LANES) as f64 * f64::from(LN_2);
                f64::from(sums.iter().sum::<f32>()) + f64::from(mu) * (logs.ln() - halves)
            }
            Self::Quartic => {
                for samples in run {
                    for (z, sum) in samples.iter_mut().zip(&mut sums) {
                        let cube = *z * *z * *z;
                        *sum += cube * *z;
                        *z = -cube;
                    }
                }
                -0.25 * f64::from(sums.iter().sum::<f32>())
            }
        }
    }
}

/// 2ˣ for x ≤ 0, to about 2e-7, in operations that vectorise.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    /// Adding this rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x > -100.0 { x } else { -100.0 };
    let rounded = x + ROUNDER;
    let t = (x - (rounded - ROUNDER)) * LN_2;
    let series =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0f32 / 720.0, |sum, &c| sum.mul_add(t, c));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}
