//! A convolution whose measurements each have a weight, as they do beside an unseen margin and under uneven noise.

use burn::tensor::Tensor;

use super::convolution::Convolution;
use super::linear::{Damping, LeastSquares, Limits, Operator, solve};

/// With four times this tolerance, a picture in linear light, whose weights differ most, can lose a decibel.
const LIMITS: Limits = Limits { iterations: 50, tolerance: 0.01 };

/// A squared weight counts as at least this much below 1.
const LEAST_SHORTFALL: f32 = 1e-4;

/// W K, for a convolution K and `weights` W from 0 to 1, `[count or 1, size]`.
pub struct WeightedBlur {
    pub blur: Convolution,
    pub weights: Tensor<2>,
}

impl Operator for WeightedBlur {
    fn apply(&self, signals: Tensor<2>) -> Tensor<2> {
        self.blur.apply(signals) * self.weights.clone()
    }

    fn adjoint(&self, measured: Tensor<2>) -> Tensor<2> {
        self.blur.adjoint(measured * self.weights.clone())
    }

    /// The step without weights is a division, and gives the answer once the measurements are topped up by u = S K x,
    /// where S = 1 − W² is what their weights fall short by. By Woodbury's identity (W² / S + R) u = K x₀, where x₀ is that
    /// step's answer as they are, and the filter R gives its residual. So each conjugate gradient takes one filter, not three.
    fn least_squares<'a>(&'a self, backprojection: Tensor<2>, damping: &'a Damping) -> LeastSquares<'a> {
        let shortfall = (-self.weights.clone().square() + 1.0).clamp_min(LEAST_SHORTFALL);
        let odds = shortfall.clone().recip() - 1.0;
        let (residual, typical) = self.blur.residual(damping, backprojection.dims()[0]);
        let jacobi = (odds.clone() + typical.unsqueeze()).recip();
        let divide = self.blur.least_squares(backprojection, damping);
        let per_coupling = damping.coupling.clone().recip().unsqueeze::<2>();
        Box::new(move |pull, guess| {
            let topping = solve(
                |topping| residual(topping.clone()) + topping.clone() * odds.clone(),
                |miss| miss * jacobi.clone(),
                self.blur.apply(divide(pull.clone(), guess)),
                self.blur.apply(guess.clone()) * shortfall.clone(),
                LIMITS,
            );
            divide(pull + self.blur.adjoint(topping) * per_coupling.clone(), guess)
        })
    }
}
