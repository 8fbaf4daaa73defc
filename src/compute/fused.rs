//! Formulas over whole volumes in one pass, outside the autodiff graph.
//!
//! A formula is written once, for any [`Real`]. On a GPU that is a tensor, and on the CPU a few values in registers.

use std::ops::{Add, Div, Mul, Sub};

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::device::on_cpu;
use super::host::{lend, tensor, values};
use super::simd::vectorised;

/// The values that are worked on together, and those that are worth a turn of a thread.
const LANES: usize = 32;
const BLOCK: usize = 32 * LANES;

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
    let (lent, mut own) = (inputs.map(lend), values(own));
    let inputs = lent.each_ref().map(|values| &values[..size]);
    own.par_chunks_mut(BLOCK).enumerate().for_each(|(block, own)| {
        let start = block * BLOCK;
        vectorised(
            #[inline(always)]
            || {
                if start >= formula.reach() && start + BLOCK + formula.reach() <= size {
                    return update::<N, false>(formula, own, start, inputs);
                }
                let mut whole = [0.0; BLOCK];
                whole[..own.len()].copy_from_slice(own);
                update::<N, true>(formula, &mut whole, start, inputs);
                own.copy_from_slice(&whole[..own.len()]);
            },
        );
    });
    tensor(own, [1, size], &device)
}

#[inline(always)]
fn update<const N: usize, const WRAPS: bool>(
    formula: &impl Formula<N>,
    own: &mut [f32],
    start: usize,
    inputs: [&[f32]; N],
) {
    for (i, lanes) in own.as_chunks_mut().0.iter_mut().enumerate() {
        let mut runs = [Run::<WRAPS> { values: &[], start: start + i * LANES }; N];
        for (run, values) in runs.iter_mut().zip(&inputs) {
            run.values = values;
        }
        *lanes = formula.value(Lanes(*lanes), runs).0;
    }
}

impl Real for Tensor<2> {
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
struct Lanes([f32; LANES]);

#[derive(Clone, Copy)]
struct Run<'a, const WRAPS: bool> {
    values: &'a [f32],
    start: usize,
}

impl<const WRAPS: bool> Operand for Run<'_, WRAPS> {
    type Value = Lanes;

    #[inline(always)]
    fn at(&self, offset: isize) -> Lanes {
        #[cold]
        fn wrapped(values: &[f32], start: isize) -> [f32; LANES] {
            std::array::from_fn(|i| values[(start + i as isize).rem_euclid(values.len() as isize) as usize])
        }
        let start = self.start.wrapping_add_signed(offset);
        Lanes(match self.values.get(start..).and_then(<[f32]>::first_chunk) {
            Some(&run) => run,
            None if WRAPS => wrapped(self.values, start as isize),
            None => unreachable!("a formula knows its reach"),
        })
    }
}

impl Lanes {
    #[inline(always)]
    fn with(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for i in 0..LANES {
            self.0[i] = combine(self.0[i], other.0[i]);
        }
        self
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, f32::$method)
            }
        }

        impl $name<f32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self([other; LANES]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Real for Lanes {
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.with(other, |own, other| if own > other { own } else { other })
    }

    #[inline(always)]
    fn at_least(self, least: f32) -> Self {
        self.larger(Self([least; LANES]))
    }

    #[inline(always)]
    fn size(self) -> Self {
        self.with(self, |own, _| own.abs())
    }

    #[inline(always)]
    fn inverse(self) -> Self {
        self.with(self, |own, _| own.recip())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{assert_close, devices, noise};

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
