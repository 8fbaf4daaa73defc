//! Fully connected networks with a ReLU between layers.

use burn::tensor::Tensor;

use crate::compute::rectified_product;

/// One affine map.
#[derive(Clone, Debug)]
pub struct Layer {
    /// `[inputs, outputs]`.
    pub weight: Tensor<2>,
    /// `[1, outputs]`.
    pub bias: Option<Tensor<2>>,
}

impl Layer {
    /// `[count, inputs]` to `[count, outputs]`.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.biased(input.matmul(self.weight.clone()))
    }

    /// The same after a ReLU.
    fn rectified(&self, input: Tensor<2>) -> Tensor<2> {
        self.biased(rectified_product(input, self.weight.clone()))
    }

    fn biased(&self, product: Tensor<2>) -> Tensor<2> {
        self.bias.iter().fold(product, |sum, bias| sum + bias.clone())
    }

    /// The single layer that does this one and then `next`.
    #[must_use]
    pub fn then(&self, next: &Self) -> Self {
        let bias = self.bias.clone().map(|bias| next.forward(bias)).or_else(|| next.bias.clone());
        Self { weight: self.weight.clone().matmul(next.weight.clone()), bias }
    }
}

/// One or more layers, with a ReLU after each but the last.
#[derive(Clone, Debug)]
pub struct Dense {
    /// In the order in which they act.
    pub layers: Vec<Layer>,
}

impl Dense {
    /// `[count, inputs]` to `[count, outputs]`.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.forward_with(input, |_, output| output)
    }

    /// As [`forward`](Self::forward), with the output of layer `i` passed through `adjust(i, _)`.
    pub fn forward_with(&self, input: Tensor<2>, adjust: impl Fn(usize, Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        let layers = self.layers.iter().enumerate();
        layers.fold(input, |input, (i, layer)| {
            adjust(i, if i == 0 { layer.forward(input) } else { layer.rectified(input) })
        })
    }

    /// The number of inputs, then of each layer's outputs.
    pub fn widths(&self) -> Vec<usize> {
        let outputs = self.layers.iter().map(|layer| layer.weight.dims()[1]);
        std::iter::once(self.layers[0].weight.dims()[0]).chain(outputs).collect()
    }
}
