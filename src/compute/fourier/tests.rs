use super::*;
use crate::compute::testing::{assert_close, assert_gradient, devices, gpus, launches, noise};
use crate::compute::{rows, values};
use crate::frames::{coordinates, stats};

const SHAPES: [&[usize]; 11] =
    [&[1], &[13], &[118], &[600], &[6, 5], &[5, 2], &[21, 40], &[12, 17], &[38, 18], &[1, 8], &[3, 4, 5]];

fn fouriers(shape: &[usize]) -> impl Iterator<Item = Fourier> {
    devices().into_iter().map(|device| Fourier::new(shape, &device))
}

fn naive_convolution(frame: &Array, kernel: &Array) -> Vec<f32> {
    let reversed = kernel.resampled(kernel.shape(), |axis, i| (kernel.shape()[axis] - i) % kernel.shape()[axis]);
    let at = |index| coordinates(index, frame.shape()).iter().map(|&i| i as isize).collect::<Vec<_>>();
    (0..frame.len())
        .map(|index| stats::dot(&frame.window(&at(index), frame.shape()).values(), &reversed.values()) as f32)
        .collect()
}

#[test]
fn convolution_matches_its_definition() {
    for shape in SHAPES {
        let (frames, kernel) = (noise(&[&[3], shape].concat(), 1), noise(shape, 2));
        let expected: Vec<f32> = frames.parts().flat_map(|frame| naive_convolution(&frame, &kernel)).collect();
        for fourier in fouriers(shape) {
            let spectra = fourier.spectra(rows(frames.clone(), fourier.device()));
            let kernel = vector(kernel.values().to_vec(), fourier.device());
            assert_close(&values(fourier.convolve(&spectra, kernel.clone())), &expected, 1e-4);
            let filtered = fourier.filtered(&spectra, &fourier.spectrum(kernel));
            assert_close(&values(fourier.frames(&filtered, None)), &expected, 1e-4);
        }
    }
}

#[test]
fn the_gradient_of_a_convolution_matches_finite_differences() {
    for fourier in fouriers(&[6, 5]) {
        let spectra = fourier.spectra(rows(noise(&[3, 30], 1), fourier.device()));
        let kernel = vector(noise(&[30], 2).into_values(), fourier.device());
        assert_gradient(&kernel, |kernel| fourier.convolve(&spectra, kernel).square().sum());
    }
}

#[test]
fn paired_frames_come_apart_into_their_own_spectra() {
    let (fourier, frames) = (Fourier::new(&[4, 6], &Device::flex()), noise(&[3, 24], 1));
    let [re, im] = fourier.unpaired(&fourier.spectra(rows(frames.clone(), fourier.device())));
    let own: Vec<_> =
        frames.parts().map(|frame| fourier.spectrum(vector(frame.into_values(), fourier.device()))).collect();
    assert_close(&values(re), &own.iter().flat_map(|own| values(own.re.clone())).collect::<Vec<_>>(), 1e-5);
    assert_close(&values(im), &own.iter().flat_map(|own| values(own.im.clone())).collect::<Vec<_>>(), 1e-5);
}

#[test]
fn frequencies_are_in_the_spectrum_s_order() {
    for fourier in fouriers(&[3, 4, 5]) {
        let delay = Array::from_fn(&[3, 3, 5], |at| f32::from(at == [2, 1, 4]));
        let expected = fourier.per_frequency(|w| -(w[0] + 2.0 * w[2]).sin());
        assert_close(&values(fourier.kernel(&delay).im), &values(expected.clone()), 1e-5);
        let further = fourier.per_frequency(|w| -(w[0] + TAU / 3.0 + 2.0 * w[2]).sin());
        assert_close(&values(expected.select(0, fourier.stepped(&[1, 0, 0]))), &values(further), 1e-5);
    }
}

#[test]
fn on_a_gpu_a_transform_is_one_launch_for_each_factor_of_up_to_16() {
    for device in gpus() {
        for (shape, count, factors) in [([16, 16], 2, 2), ([128, 128], 40, 4), ([768, 1000], 2, 6)] {
            let fourier = Fourier::new(&shape, &device);
            let frames = rows(noise(&[count, fourier.size()], 1), &device);
            // One more pairs the frames.
            assert_eq!(launches(|| fourier.spectra(frames)), factors + 1, "{shape:?}");
        }
    }
}
