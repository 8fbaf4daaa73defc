//! Differences between neighbours, which wrap around.

use burn::tensor::Tensor;

use crate::compute::{Fourier, stencil, tensor};

/// The difference to the next sample, and its adjoint.
const FORWARD: [f32; 3] = [0.0, -1.0, 1.0];
const BACKWARD: [f32; 3] = [1.0, -1.0, 0.0];

/// From planes `[planes, size]` to their differences along each axis in turn, `[rank · planes, size]`.
#[derive(Clone)]
pub struct Gradient {
    shape: Vec<usize>,
    /// What each plane's differences are multiplied by, unless all are by 1.
    weights: Option<(Vec<f32>, Tensor<2>)>,
    /// The spectrum of the negative Laplacian DᵀD, for a weight of 1.
    laplacian: Tensor<1>,
}

impl Gradient {
    pub(crate) fn new(fourier: &Fourier) -> Self {
        let laplacian = fourier.per_frequency(|radians| radians.iter().map(|w| 2.0 - 2.0 * w.cos()).sum());
        Self { shape: fourier.shape().to_vec(), weights: None, laplacian }
    }

    /// The gradient of planes that each count by their own weight.
    pub(crate) fn weighted(self, weights: &[f32]) -> Self {
        let column = || tensor(weights.to_vec(), [weights.len(), 1], &self.laplacian.device());
        Self { weights: weights.iter().any(|&weight| weight != 1.0).then(|| (weights.to_vec(), column())), ..self }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn laplacian(&self) -> Tensor<1> {
        self.laplacian.clone()
    }

    /// The number of planes and the spectrum of DᵀD, for each run of `count` planes that share a weight.
    pub(super) fn spectra(&self, count: usize) -> Vec<(usize, Tensor<1>)> {
        let Some((weights, _)) = &self.weights else { return vec![(count, self.laplacian())] };
        weights.chunk_by(|a, b| a == b).map(|run| (run.len(), self.laplacian() * run[0].powi(2))).collect()
    }

    pub(super) fn differences(&self, planes: Tensor<2>) -> Tensor<2> {
        let planes = self.weigh(planes);
        Tensor::cat((0..self.shape.len()).map(|axis| stencil(&planes, &self.shape, axis, FORWARD)).collect(), 0)
    }

    pub(super) fn negative_divergence(&self, differences: Tensor<2>) -> Tensor<2> {
        let along = differences.chunk(self.shape.len(), 0).into_iter().enumerate();
        let sum = along.map(|(axis, part)| stencil(&part, &self.shape, axis, BACKWARD)).reduce(|a, b| a + b);
        self.weigh(sum.expect("there is an axis"))
    }

    fn weigh(&self, planes: Tensor<2>) -> Tensor<2> {
        match &self.weights {
            Some((_, column)) => planes * column.clone(),
            None => planes,
        }
    }
}
