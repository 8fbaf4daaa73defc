//! Products of complex values on the CPU. The compiler's own vector code for them takes a third longer.

use pulp::Simd;
use rustfft::num_complex::Complex32;

/// What becomes of a result, given two others.
pub trait Product: Copy {
    fn of<S: Simd>(self, simd: S, result: S::c32s, a: S::c32s, b: S::c32s) -> S::c32s;

    /// In each place of the `results`.
    fn overwrite(self, results: &mut [Complex32], a: &[Complex32], b: &[Complex32]) {
        let length = results.len();
        pulp::Arch::new().dispatch(Each { product: self, results, factors: [&a[..length], &b[..length]] });
    }
}

/// a b.
#[derive(Clone, Copy)]
pub struct Plain;

impl Product for Plain {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, _: S::c32s, a: S::c32s, b: S::c32s) -> S::c32s {
        simd.mul_e_c32s(a, b)
    }
}

/// The result plus conj(a) b.
#[derive(Clone, Copy)]
pub struct Cross;

impl Product for Cross {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, sum: S::c32s, a: S::c32s, b: S::c32s) -> S::c32s {
        simd.conj_mul_add_e_c32s(a, b, sum)
    }
}

/// This share of a, and the rest of conj(b).
#[derive(Clone, Copy)]
pub struct Blend(pub Complex32);

impl Product for Blend {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, _: S::c32s, a: S::c32s, b: S::c32s) -> S::c32s {
        let b = simd.conj_c32s(b);
        simd.mul_add_e_c32s(simd.splat_c32s(self.0), simd.sub_c32s(a, b), b)
    }
}

struct Each<'a, P> {
    product: P,
    results: &'a mut [Complex32],
    factors: [&'a [Complex32]; 2],
}

impl<P: Product> pulp::WithSimd for Each<'_, P> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let ([(a, a_rest), (b, b_rest)], (results, rest)) =
            (self.factors.map(S::as_simd_c32s), S::as_mut_simd_c32s(self.results));
        for (result, (&a, &b)) in results.iter_mut().zip(a.iter().zip(b)) {
            *result = self.product.of(simd, *result, a, b);
        }
        for (result, (&a, &b)) in rest.iter_mut().zip(a_rest.iter().zip(b_rest)) {
            *result = self.product.of(pulp::Scalar::new(), *result, a, b);
        }
    }
}
