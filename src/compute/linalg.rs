//! Small dense linear algebra. Eigenvalues are found in `f64` on the host.

use burn::tensor::Tensor;
use nalgebra::DMatrix;

use super::host::{tensor, values};

/// A symmetric matrix's eigenvalues, largest first, and its eigenvectors as columns.
pub fn eigen(matrix: Tensor<2>) -> (Vec<f32>, Tensor<2>) {
    let ([size, _], device) = (matrix.dims(), matrix.device());
    let (eigenvalues, vectors) = host_eigen(&values(matrix), size);
    (eigenvalues, tensor(vectors, [size, size], &device))
}

/// The same for a matrix `[size, size]` in host memory.
pub fn host_eigen(matrix: &[f32], size: usize) -> (Vec<f32>, Vec<f32>) {
    let found = DMatrix::from_iterator(size, size, matrix.iter().copied().map(f64::from)).symmetric_eigen();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    let vectors = (0..size * size).map(|i| found.eigenvectors[(i / size, order[i % size])] as f32).collect();
    (order.iter().map(|&i| found.eigenvalues[i] as f32).collect(), vectors)
}

/// The orthonormal cosine basis of this `length`, at one position and frequency.
pub fn cosine(position: usize, frequency: usize, length: usize) -> f32 {
    let n = length as f32;
    (std::f32::consts::PI * (position as f32 + 0.5) * frequency as f32 / n).cos()
        * ((1 + frequency.min(1)) as f32 / n).sqrt()
}

/// A positive semi-definite matrix to a `power`, with eigenvalues raised to at least `floor` times
/// the largest.
pub fn matrix_power(matrix: Tensor<2>, power: f32, floor: f32) -> Tensor<2> {
    let (eigenvalues, vectors) = eigen(matrix);
    let least = (floor * eigenvalues[0]).max(1e-30);
    let gains = eigenvalues.iter().map(|value| value.max(least).powf(power)).collect();
    (vectors.clone() * tensor(gains, [1, eigenvalues.len()], &vectors.device())).matmul(vectors.transpose())
}
