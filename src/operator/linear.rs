//! What every operator can do.

use burn::tensor::Tensor;

use super::gradient::Gradient;
use crate::compute::{add_to_rows, row_dots, scalar};

/// Conjugate gradients stop once the residual has fallen to the `tolerance` times its size at the first guess, or after so many steps.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub iterations: usize,
    pub tolerance: f32,
}

const LIMITS: Limits = Limits { iterations: 30, tolerance: 0.001 };

/// A residual below this share of the right-hand side is rounding, and following it diverges. Rows are
/// transformed in pairs, so the largest one counts for all.
const ROUNDING: f32 = 30.0 * f32::EPSILON;

/// A linear map A from signals `[count, n]` to measurements, which treats each signal apart.
pub trait Operator: Send + Sync {
    /// A x.
    fn apply(&self, signals: Tensor<2>) -> Tensor<2>;

    /// Aᵀ y.
    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2>;

    /// Prepares to minimise ‖A x − y‖² + ρ ‖D x − t‖² for one `backprojection` Aᵀ y and many targets t.
    /// Unless an operator has a closed form, that is by conjugate gradients.
    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        conjugate_gradients(self, backprojection, damping, |residual| residual)
    }

    /// Whether each measurement is one of the signal's own samples.
    fn is_pointwise(&self) -> bool {
        false
    }
}

/// Gives the best x from Dᵀ t and a first guess.
pub type LeastSquares<'a> = Box<dyn Fn(Tensor<2>, &Tensor<2>) -> Tensor<2> + 'a>;

/// The term ρ ‖D x − t‖² that ties a least-squares step to a prior.
pub struct Damping<'a> {
    /// ρ, `[1]`.
    pub coupling: Tensor<1>,
    /// D, unless it is the identity.
    pub gradient: Option<&'a Gradient>,
}

impl Damping<'_> {
    /// ρ ‖x − t‖².
    pub fn plain(coupling: Tensor<1>) -> Self {
        Self { coupling, gradient: None }
    }

    /// D x.
    pub fn analyse(&self, signals: Tensor<2>) -> Tensor<2> {
        match self.gradient {
            Some(gradient) => gradient.apply(signals),
            None => signals,
        }
    }

    /// Dᵀ t.
    pub fn synthesise(&self, target: Tensor<2>) -> Tensor<2> {
        match self.gradient {
            Some(gradient) => gradient.adjoint(target),
            None => target,
        }
    }
}

/// Solves (AᵀA + ρ DᵀD) x = Aᵀy + ρ Dᵀt for each row. `precondition` is nearly that matrix's inverse.
pub(super) fn conjugate_gradients<'a>(
    operator: &'a (impl Operator + ?Sized),
    backprojection: Tensor<2>,
    damping: &'a Damping,
    precondition: impl Fn(Tensor<2>) -> Tensor<2> + 'a,
) -> LeastSquares<'a> {
    let coupled = |signals: Tensor<2>| signals * damping.coupling.clone().unsqueeze();
    let normal = move |x: &Tensor<2>| {
        operator.adjoint(operator.apply(x.clone())) + coupled(damping.synthesise(damping.analyse(x.clone())))
    };
    Box::new(move |pull, guess| {
        solve(normal, &precondition, backprojection.clone() + coupled(pull), guess.clone(), LIMITS)
    })
}

/// The x for which a positive definite `matrix` gives the `right` side, row by row, by conjugate gradients from a `guess`.
pub(super) fn solve(
    matrix: impl Fn(&Tensor<2>) -> Tensor<2>,
    precondition: impl Fn(Tensor<2>) -> Tensor<2>,
    right: Tensor<2>,
    guess: Tensor<2>,
    limits: Limits,
) -> Tensor<2> {
    let rounding = row_dots(&right, &precondition(right.clone())).max_dim(0) * ROUNDING.powi(2);
    let (mut residual, mut x) = (right - matrix(&guess), guess);
    let mut direction = precondition(residual.clone());
    let mut size = row_dots(&residual, &direction);
    let enough = size.clone() * limits.tolerance.powi(2) + rounding;
    for _ in 0..limits.iterations {
        let curved = matrix(&direction);
        let going = size.clone().greater(enough.clone()).float();
        let step = size.clone() * going.clone() / row_dots(&direction, &curved).clamp_min(f32::MIN_POSITIVE);
        (x, residual) = (add_to_rows(x, &step, &direction), add_to_rows(residual, &-step, &curved));
        let descent = precondition(residual.clone());
        let next = row_dots(&residual, &descent);
        if scalar((next.clone() - enough.clone()).max()) <= 0.0 {
            break;
        }
        (direction, size) =
            (add_to_rows(descent, &(next.clone() * going / size.clamp_min(f32::MIN_POSITIVE)), &direction), next);
    }
    x
}

/// Every sample is measured as it is.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl Operator for Identity {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        signals
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        measured
    }

    fn is_pointwise(&self) -> bool {
        true
    }
}

impl Operator for Gradient {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        self.differences(signals)
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        self.negative_divergence(measured)
    }
}
