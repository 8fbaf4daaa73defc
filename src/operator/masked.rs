//! Operators with a mask after them, or before.

use std::sync::Arc;

use burn::tensor::{Int, Tensor};

use super::linear::{Damping, Identity, LeastSquares, Operator, conjugate_gradients};

/// An operator of whose measurements only some were made. After the identity that is missing samples,
/// and after a matrix missing measurements.
#[derive(Clone)]
pub struct Masked {
    /// What would be measured.
    pub operator: Arc<dyn Operator>,
    /// 1 where it was and 0 elsewhere, `[count, m]`, or a weight between; `None` if all of it was.
    pub seen: Option<Tensor<2>>,
}

impl Masked {
    /// All of this operator's measurements.
    pub fn whole(operator: impl Operator + 'static) -> Self {
        Self { operator: Arc::new(operator), seen: None }
    }

    /// The signals' own samples, where they are `seen`.
    pub fn samples(seen: Option<Tensor<2>>) -> Self {
        Self { operator: Arc::new(Identity), seen }
    }

    /// The operator of some of the signals.
    #[must_use]
    pub fn only(&self, rows: &Tensor<1, Int>) -> Self {
        Self { operator: self.operator.clone(), seen: self.seen.clone().map(|seen| seen.select(0, rows.clone())) }
    }

    /// Measurements with zeros where none were made.
    pub fn mask(&self, measured: Tensor<2>) -> Tensor<2> {
        match &self.seen {
            Some(seen) => measured * seen.clone(),
            None => measured,
        }
    }
}

impl Operator for Masked {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        self.mask(self.operator.apply(signals))
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        self.operator.adjoint(self.mask(measured))
    }

    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        let coupling = damping.coupling.clone().unsqueeze::<2>();
        if self.is_pointwise() && damping.gradient.is_none() {
            let total = self.seen.clone().map_or_else(|| coupling.ones_like(), |seen| seen.square()) + coupling.clone();
            return Box::new(move |pull, _| (backprojection.clone() + pull * coupling.clone()) / total.clone());
        }
        if self.seen.is_none() {
            return self.operator.least_squares(backprojection, damping);
        }
        // The step without the mask is nearly right where little is missing.
        let zeros = backprojection.zeros_like();
        let unmasked = self.operator.least_squares(zeros.clone(), damping);
        conjugate_gradients(self, backprojection, damping, move |residual| unmasked(residual, &zeros))
    }

    fn is_pointwise(&self) -> bool {
        self.operator.is_pointwise()
    }
}

/// An operator that is given only some of a signal's samples.
pub struct Restricted<'a> {
    pub operator: &'a dyn Operator,
    /// 1 at those samples and 0 elsewhere, `[count, n]`.
    pub support: Tensor<2>,
}

impl Operator for Restricted<'_> {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        self.operator.apply(signals * self.support.clone())
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        self.operator.adjoint(measured) * self.support.clone()
    }
}
