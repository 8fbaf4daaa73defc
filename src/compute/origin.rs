//! Moving short kernels between their own centred boxes and the origin of a grid, on any device.

use burn::tensor::Tensor;

use super::fourier::Fourier;

impl Fourier {
    /// Centred `kernels` `[count, taps]` of this odd `support` as frames `[count, size]`, with their
    /// centres at the origin, as circular convolution wants them.
    pub fn at_origin(&self, kernels: Tensor<2>, support: &[usize]) -> Tensor<2> {
        let (count, shape) = (kernels.dims()[0], self.shape());
        (0..shape.len()).rev().fold(kernels, |kernels, axis| {
            let (side, inner) = (support[axis], shape[axis + 1..].iter().product());
            let lines = kernels.reshape([count * support[..axis].iter().product::<usize>(), side, inner]);
            let mut parts = vec![lines.clone().narrow(1, side / 2, side - side / 2)];
            let gap = [lines.dims()[0], shape[axis] - side, inner];
            parts.extend((side < shape[axis]).then(|| Tensor::zeros(gap, self.device())));
            parts.extend((side > 1).then(|| lines.narrow(1, 0, side / 2)));
            Tensor::cat(parts, 1).reshape([count as i64, -1])
        })
    }

    /// Undoes [`at_origin`](Self::at_origin).
    pub fn around_origin(&self, frames: Tensor<2>, support: &[usize]) -> Tensor<2> {
        let (count, shape) = (frames.dims()[0], self.shape());
        (0..shape.len()).fold(frames, |frames, axis| {
            let (radius, inner) = (support[axis] / 2, shape[axis + 1..].iter().product());
            let lines = frames.reshape([count * support[..axis].iter().product::<usize>(), shape[axis], inner]);
            let before = (radius > 0).then(|| lines.clone().narrow(1, shape[axis] - radius, radius));
            Tensor::cat(before.into_iter().chain([lines.narrow(1, 0, radius + 1)]).collect(), 1)
                .reshape([count as i64, -1])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{devices, noise};
    use crate::compute::{rows, values};
    use crate::frames::ArrayExt;

    #[test]
    fn kernels_go_where_they_would_on_the_host_and_come_back() {
        for device in devices() {
            for (support, shape) in [(&[5][..], &[12][..]), (&[3, 1, 5], &[4, 3, 5])] {
                let (fourier, kernels) = (Fourier::new(shape, &device), noise(&[&[2], support].concat(), 1));
                let placed = fourier.at_origin(rows(kernels.clone(), &device), support);
                let expected: Vec<f32> =
                    kernels.parts().flat_map(|kernel| kernel.at_origin(shape).into_values()).collect();
                assert_eq!(values(placed.clone()), expected);
                assert_eq!(values(fourier.around_origin(placed, support)), kernels.into_values());
            }
        }
    }
}
