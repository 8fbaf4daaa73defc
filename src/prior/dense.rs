//! Fully connected networks with a ReLU between layers.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::Tensor;

use crate::compute::rectified_product;

/// One or more layers, with a ReLU after each but the last.
#[derive(Module, Debug)]
pub struct Dense {
    /// In the order in which they act.
    pub layers: Vec<Linear>,
}

impl Dense {
    /// `[count, inputs]` to `[count, outputs]`.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.forward_with(input, |_, output| output)
    }

    /// As [`forward`](Self::forward), with the output of layer `i` passed through `adjust(i, _)`.
    pub fn forward_with(&self, input: Tensor<2>, adjust: impl Fn(usize, Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        self.layers.iter().enumerate().fold(input, |input, (i, Linear { weight, bias })| {
            let product = if i == 0 { input.matmul(weight.val()) } else { rectified_product(input, weight.val()) };
            let output = match bias {
                Some(bias) => product + bias.val().unsqueeze(),
                None => product,
            };
            adjust(i, output)
        })
    }

    /// The number of inputs, then of each layer's outputs.
    pub fn widths(&self) -> Vec<usize> {
        let outputs = self.layers.iter().map(|layer| layer.weight.dims()[1]);
        std::iter::once(self.layers[0].weight.dims()[0]).chain(outputs).collect()
    }
}

/// The layer with this `weight` `[inputs, outputs]` and `bias` `[1, outputs]`.
pub fn linear(weight: Tensor<2>, bias: Option<Tensor<2>>) -> Linear {
    Linear { weight: Param::from_tensor(weight), bias: bias.map(|bias| Param::from_tensor(bias.flatten(0, 1))) }
}

/// The single layer that does `first` and then `second`.
pub fn compose(first: &Linear, second: &Linear) -> Linear {
    let row = |layer: &Linear| layer.bias.as_ref().map(|bias| bias.val().unsqueeze::<2>());
    linear(first.weight.val().matmul(second.weight.val()), row(first).map(|bias| second.forward(bias)).or(row(second)))
}
