use super::*;
use crate::compute::testing::{assert_close, assert_gradient, devices, noise};
use crate::compute::{rows, values};
use crate::frames::{coordinates, stats};

const SHAPES: [&[usize]; 7] = [&[1], &[13], &[600], &[6, 5], &[12, 17], &[1, 8], &[3, 4, 5]];

/// Every way of transforming: each device's own, and matrix products on the CPU.
fn fouriers(shape: &[usize]) -> impl Iterator<Item = Fourier> {
    let own: Vec<_> = devices().iter().map(|device| Fourier::new(shape, device)).collect();
    own.into_iter().chain([Fourier::build(shape, &Device::flex(), true)])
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
    let fourier = Fourier::new(&[3, 4, 5], &Device::flex());
    let delay = Array::from_fn(&[3, 3, 5], |at| f32::from(at == [2, 1, 4]));
    let expected = fourier.per_frequency(|w| -(w[0] + 2.0 * w[2]).sin());
    assert_close(&values(fourier.kernel(&delay).im), &values(expected.clone()), 1e-5);
    let further = fourier.per_frequency(|w| -(w[0] + TAU / 3.0 + 2.0 * w[2]).sin());
    assert_close(&values(expected.select(0, fourier.stepped(&[1, 0, 0]))), &values(further), 1e-5);
}
