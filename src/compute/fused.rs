//! Formulas over whole volumes in one pass, outside the autodiff graph.
//!
//! A formula is written once, for any [`Real`]. On a GPU that is a tensor, and on the CPU a few vector registers.

use std::ops::{Add, Div, Mul, Sub};

use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::device::on_cpu;
use super::host::{lend, taken, tensor};

/// The values that are worked out in one loop, and those that are worth a turn of a thread.
const BLOCK: usize = 1024;
const TURN: usize = 32 * BLOCK;

/// The vectors that are worked on side by side, which share the cost of finding an operand; and the most values in them.
const VECTORS: usize = 4;
const WIDEST: usize = 16 * VECTORS;

/// Numbers that are worked on element by element.
pub trait Real:
    Clone
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// `self · factor + term`, which is one instruction on a CPU.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// A `value` in every place.
    fn filled(&self, value: f32) -> Self;
    fn larger(self, other: Self) -> Self;
    fn at_least(self, least: f32) -> Self;
    fn size(self) -> Self;
    fn inverse(self) -> Self;
}

/// One of a formula's inputs.
pub trait Operand {
    type Value: Real;

    /// Its value this many places on, wrapping around.
    fn at(&self, offset: isize) -> Self::Value;
}

/// A new value for each place, from its `own` and `N` other inputs.
pub trait Formula<const N: usize>: Sync {
    /// It must be `#[inline(always)]`.
    fn value<I: Operand>(&self, own: I::Value, inputs: [I; N]) -> I::Value;

    /// The furthest offset that it looks at.
    fn reach(&self) -> usize {
        0
    }
}

/// The `formula` at each place of a volume and of other `inputs`, all `[1, size]`. A volume that is not shared is overwritten.
pub fn fused<const N: usize, F: Formula<N>>(formula: &F, own: Tensor<2>, inputs: [&Tensor<2>; N]) -> Tensor<2> {
    let (size, device) = (own.dims()[1], own.device());
    if !on_cpu(&device) {
        return formula.value(own, inputs);
    }
    let (lent, mut own) = (inputs.map(lend), taken(own));
    let inputs = lent.each_ref().map(|values| &values[..size]);
    let turns = own.par_chunks_mut(TURN).enumerate().with_max_len(1);
    turns.for_each(|(turn, own)| overwrite(formula, turn * TURN, own, inputs));
    tensor(own, [1, size], &device)
}

/// The same for the values of a volume from the `start` on, on one thread.
pub(super) fn overwrite<const N: usize>(formula: &impl Formula<N>, start: usize, own: &mut [f32], inputs: [&[f32]; N]) {
    for (start, own) in (start..).step_by(BLOCK).zip(own.chunks_mut(BLOCK)) {
        pulp::Arch::new().dispatch(Block { formula, own, start, inputs });
    }
}

struct Block<'a, const N: usize, F> {
    formula: &'a F,
    own: &'a mut [f32],
    start: usize,
    inputs: [&'a [f32]; N],
}

impl<const N: usize, F: Formula<N>> pulp::WithSimd for Block<'_, N, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (reach, own) = (self.formula.reach(), self.own);
        if own.len() == BLOCK && self.start >= reach && self.start + BLOCK + reach <= self.inputs[0].len() {
            return Block { own, ..self }.update::<S, false>(simd);
        }
        let mut whole = [0.0; BLOCK];
        whole[..own.len()].copy_from_slice(own);
        Block { own: &mut whole, ..self }.update::<S, true>(simd);
        own.copy_from_slice(&whole[..own.len()]);
    }
}

impl<const N: usize, F: Formula<N>> Block<'_, N, F> {
    #[inline(always)]
    fn update<S: Simd, const WRAPS: bool>(self, simd: S) {
        let reach = if WRAPS { 0 } else { self.formula.reach() };
        for (i, own) in S::as_mut_simd_f32s(&mut self.own[..BLOCK]).0.as_chunks_mut().0.iter_mut().enumerate() {
            let start = self.start + i * VECTORS * S::F32_LANES;
            let mut runs = [Run::<S, WRAPS> { simd, values: &[], start: if WRAPS { start } else { reach } }; N];
            for (run, values) in runs.iter_mut().zip(&self.inputs) {
                // Away from the ends, a run is only what the formula can reach.
                run.values =
                    if WRAPS { values } else { &values[start - reach..][..2 * reach + VECTORS * S::F32_LANES] };
            }
            *own = self.formula.value(Lanes(simd, *own), runs).1;
        }
    }
}

impl Real for Tensor<2> {
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    fn filled(&self, value: f32) -> Self {
        self.full_like(value)
    }

    fn larger(self, other: Self) -> Self {
        self.max_pair(other)
    }

    fn at_least(self, least: f32) -> Self {
        self.clamp_min(least)
    }

    fn size(self) -> Self {
        self.abs()
    }

    fn inverse(self) -> Self {
        self.recip()
    }
}

impl Operand for &Tensor<2> {
    type Value = Tensor<2>;

    fn at(&self, offset: isize) -> Tensor<2> {
        let (size, part) = (self.dims()[1], |start, length| Tensor::clone(self).narrow(1, start, length));
        match offset.rem_euclid(size as isize) as usize {
            0 => Tensor::clone(self),
            first => Tensor::cat(vec![part(first, size - first), part(0, first)], 1),
        }
    }
}

#[derive(Clone, Copy)]
struct Lanes<S: Simd>(S, [S::f32s; VECTORS]);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn zip(mut self, other: Self, instruction: impl Fn(S, S::f32s, S::f32s) -> S::f32s) -> Self {
        for (own, other) in self.1.iter_mut().zip(other.1) {
            *own = instruction(self.0, *own, other);
        }
        self
    }
}

/// The lanes of an input that begin at `start`.
#[derive(Clone, Copy)]
struct Run<'a, S, const WRAPS: bool> {
    simd: S,
    values: &'a [f32],
    start: usize,
}

impl<S: Simd, const WRAPS: bool> Operand for Run<'_, S, WRAPS> {
    type Value = Lanes<S>;

    #[inline(always)]
    fn at(&self, offset: isize) -> Lanes<S> {
        #[cold]
        fn wrapped(values: &[f32], start: usize) -> [f32; WIDEST] {
            std::array::from_fn(|i| values[(start + i) % values.len()])
        }
        let (start, width) = (self.start as isize + offset, VECTORS * S::F32_LANES);
        let beyond = WRAPS && start as usize >= self.values.len();
        let start = if beyond { start.rem_euclid(self.values.len() as isize) } else { start } as usize;
        let vectors = if WRAPS && start + width > self.values.len() {
            S::as_simd_f32s(&wrapped(self.values, start)).0.as_chunks().0[0]
        } else {
            S::as_simd_f32s(&self.values[start..][..width]).0.as_chunks().0[0]
        };
        Lanes(self.simd, vectors)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, S::$instruction)
            }
        }

        impl<S: Simd> $name<f32> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.filled(other))
            }
        }
    )*};
}
operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> Real for Lanes<S> {
    #[inline(always)]
    fn mul_add(mut self, factor: Self, term: Self) -> Self {
        for (i, own) in self.1.iter_mut().enumerate() {
            *own = self.0.mul_add_e_f32s(*own, factor.1[i], term.1[i]);
        }
        self
    }

    #[inline(always)]
    fn filled(&self, value: f32) -> Self {
        Self(self.0, [self.0.splat_f32s(value); VECTORS])
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.zip(other, S::max_f32s)
    }

    #[inline(always)]
    fn at_least(self, least: f32) -> Self {
        self.larger(self.filled(least))
    }

    #[inline(always)]
    fn size(self) -> Self {
        self.zip(
            self,
            #[inline(always)]
            |simd, own, _| simd.abs_f32s(own),
        )
    }

    #[inline(always)]
    fn inverse(self) -> Self {
        self.filled(1.0) / self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, devices, noise};
    use crate::compute::{rows, values};

    struct Everything;

    impl Formula<2> for Everything {
        fn value<I: Operand>(&self, own: I::Value, [a, b]: [I; 2]) -> I::Value {
            (a.at(-3) - b.at(1500) * 2.0).larger(own * b.at(0)) * (b.at(1).size() + 1.0).inverse()
                + a.at(0).at_least(0.5)
        }

        fn reach(&self) -> usize {
            1500
        }
    }

    #[test]
    fn every_device_gives_the_formula_s_values() {
        for (device, size) in devices().into_iter().flat_map(|device| [(device.clone(), 5), (device, 6789)]) {
            let [a, b] = [1, 2].map(|stream| noise(&[1, size], stream));
            let expected = |i: usize| {
                let [a, b] = [&a, &b].map(|own| move |offset: usize| own[[0, (i + offset) % size]]);
                (a(size - 3) - 2.0 * b(1500)).max(a(0) * b(0)) / (b(1).abs() + 1.0) + a(0).max(0.5)
            };
            let found =
                fused(&Everything, rows(a.clone(), &device), [&rows(a.clone(), &device), &rows(b.clone(), &device)]);
            assert_close(&values(found), &(0..size).map(expected).collect::<Vec<_>>(), 1e-6);
        }
    }
}
