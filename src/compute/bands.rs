//! Working on pictures a few rows at a time, so that what lies between the steps stays in a core's cache.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::device::on_cpu;
use super::host::{lend, tensor, values};

/// About the most values in a band.
const BAND: usize = 1 << 16;

/// What `work` makes of `pictures` `[count, height, width, channels]`, plus an `addend`; both have this `shape`. One height
/// must be a multiple of the other, and `work` must treat the rows of the lower picture apart.
pub fn in_bands(
    pictures: Tensor<4>,
    shape: [usize; 4],
    addend: Option<Tensor<4>>,
    work: impl Fn(Tensor<4>) -> Tensor<4> + Sync,
) -> Tensor<4> {
    let ([count, height, width, channels], device) = (pictures.dims(), pictures.device());
    if !on_cpu(&device) || pictures.is_tracked() {
        return addend.into_iter().fold(work(pictures), Tensor::add);
    }
    let (source, mut result) = (lend(&pictures), addend.map_or_else(|| vec![0.0; shape.iter().product()], values));
    let [from, to] = [source.len(), result.len()].map(|values| values / (count * height.min(shape[1])));
    let rows = BAND.div_ceil(from.max(to));
    result.par_chunks_mut(rows * to).zip(source.par_chunks(rows * from)).for_each(|(sums, band)| {
        let band = work(tensor(band.to_vec(), [1, band.len() / (width * channels), width, channels], &device));
        sums.iter_mut().zip(lend(&band).iter()).for_each(|(sum, value)| *sum += value);
    });
    tensor(result, shape, &device)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::frames::ArrayExt;

    #[test]
    fn bands_give_what_the_whole_pictures_do() {
        let random = |shape: [usize; 4]| tensor(noise(&shape, 1).into_values(), shape, &Device::flex());
        let halved = |own: Tensor<4>| {
            let [count, height, width, channels] = own.dims();
            own.reshape([count, height / 2, 2, width * channels]).max_dim(2).reshape([
                count,
                height / 2,
                width,
                channels,
            ])
        };
        let (pictures, addend) = (random([3, 50, 100, 12]), random([3, 25, 100, 12]));
        let found = in_bands(pictures.clone(), addend.dims(), Some(addend.clone()), halved);
        assert_close(&values(found), &values(halved(pictures) + addend), 1e-6);
    }
}
