//! The properties that every operator has.

use std::sync::Arc;

use burn::tensor::{Device, Tensor};

use super::*;
use crate::compute::testing::{assert_close, devices, noise};
use crate::compute::{rows, scalar, values};

/// The signals that each operator is tried on: 3 of 8×24, or of 4×4×12.
const SIGNALS: [usize; 2] = [3, 192];

fn for_each_operator(device: &Device, mut test: impl FnMut(&str, &dyn Operator, &Gradient)) {
    let draw = |shape: &[usize], stream| rows(noise(shape, stream), device);
    let mask = |shape: &[usize]| (draw(shape, 1) + 0.5).clamp(0.0, 1.0);
    let grid = Grid::new(&[6, 20], &[3, 5], device);
    let gradient = Gradient::new(&grid.fourier).weighted(&[1.0, 2.0, 2.0]);
    let convolution = Convolution::new(&grid.fourier, grid.kernel(draw(&[1, 15], 2) * 0.3));
    let [wide, tall] = [20, 240].map(|m| Matrix::new(draw(&[m, 192], 3) * 0.14));
    let operators: [(&str, &dyn Operator); 13] = [
        ("identity", &Identity),
        ("whole", &Masked::whole(wide.clone())),
        ("mask", &Masked::samples(Some(mask(&SIGNALS)))),
        ("wide matrix", &wide),
        ("tall matrix", &tall),
        ("matrix with gaps", &Masked { operator: Arc::new(wide.clone()), seen: Some(mask(&[3, 20])) }),
        ("convolution", &convolution),
        ("margin", &WeightedBlur { blur: convolution.clone(), weights: grid.seen.clone() }),
        ("weights", &WeightedBlur { blur: convolution.clone(), weights: mask(&SIGNALS) }),
        ("restricted", &Restricted { operator: &convolution, support: mask(&SIGNALS) }),
        ("blurs", &FrameBlurs::new(&grid, &[draw(&[2, 15], 4) * 0.2, draw(&[3, 15], 5) * 0.2])),
        ("gradient", &gradient),
        ("volume", &VolumeBlur::new(&(noise(&[1, 1, 3], 6) * 0.5), [3, 3, 10], device)),
    ];
    operators.into_iter().for_each(|(name, operator)| test(name, operator, &gradient));
}

#[test]
fn every_operator_s_adjoint_is_its_transpose() {
    for device in devices() {
        for_each_operator(&device, |name, operator, _| {
            for stream in 10..14 {
                let x = rows(noise(&SIGNALS, stream), &device);
                let measured = operator.apply(x.clone());
                let y = rows(noise(&measured.dims(), stream + 10), &device);
                let size = scalar(measured.clone().square().sum()).sqrt();
                let [forward, back] = [measured * y.clone(), x * operator.adjoint(y)].map(|each| scalar(each.sum()));
                assert!(size > 1.0 && (forward - back).abs() < 1e-4 * size, "{name}: {forward} and {back}");
            }
        });
    }
}

#[test]
fn every_operator_s_least_squares_step_solves_its_normal_equations() {
    let device = Device::flex();
    for_each_operator(&device, |name, operator, gradient| {
        for gradient in [None, Some(gradient)] {
            let damping = Damping { coupling: Tensor::full([1], 0.3, &device), gradient };
            let [truth, target] = [6, 7].map(|stream| rows(noise(&SIGNALS, stream), &device));
            let data = operator.adjoint(operator.apply(truth));
            let pull = damping.synthesise(damping.analyse(target));
            let step = operator.least_squares(data.clone(), &damping);
            // Conjugate gradients go on from their last answer.
            let x = (0..3).fold(data.zeros_like(), |guess, _| step(pull.clone(), &guess));
            let normal = operator.adjoint(operator.apply(x.clone())) + damping.synthesise(damping.analyse(x)) * 0.3;
            println!("{name}");
            assert_close(&values(normal), &values(data + pull * 0.3), 1e-3);
        }
    });
}
