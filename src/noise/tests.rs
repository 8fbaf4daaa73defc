use rand::RngExt;

use super::{Noise, NoiseMap, Trend};
use crate::compute::testing::noise;
use crate::context::{Context, Random};
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::simulate::{Detector, photographed};

fn random(stream: usize) -> Random {
    Context::default().random(stream)
}

/// Slopes and edges between 800 and 1300.
fn scene([height, width]: [usize; 2]) -> Array {
    Array::from_fn(&[1, height, width], |at| {
        1000.0 + 200.0 * (at[2] as f32 / 60.0).sin() + 100.0 * f32::from((at[1] / 40 + at[2] / 50) % 2 == 0)
    })
}

fn noisy_scene(shape: [usize; 2]) -> Array {
    Noise::white(7.0).draw(scene(shape), &mut random(1))
}

#[track_caller]
fn assert_near(found: f32, expected: f32, tolerance: f32) {
    assert!((found / expected - 1.0).abs() < tolerance, "{found}, not {expected}");
}

#[test]
fn even_noise_is_measured_past_edges_and_slopes() {
    for (shape, tolerance) in [([300, 400], 0.03), ([28, 28], 0.15), ([1, 9000], 0.06), ([5000, 2], 0.06)] {
        let found = Noise::estimate(&[noisy_scene(shape)]);
        assert_near(found.sigma, 7.0, tolerance);
        assert_eq!(found.character.to_string(), "white noise", "{shape:?}");
    }
}

#[test]
fn missing_samples_do_not_move_the_level() {
    let noisy = noisy_scene([300, 400]);
    // About 1%, 16% and 50% are missing.
    for cut in [2.3, 1.0, 0.0] {
        let holed =
            noisy.clone().zip(&noise(noisy.shape(), 2), |value, draw| if draw > cut { f32::NAN } else { value });
        assert_near(Noise::estimate(&[holed]).sigma, 7.0, 0.06);
    }
    for axis in [1, 2] {
        let interlaced = Array::from_fn(noisy.shape(), |at| if at[axis] % 2 == 0 { f32::NAN } else { noisy[at] });
        assert_near(Noise::estimate(&[interlaced]).sigma, 7.0, 0.06);
    }
}

#[test]
fn parts_without_noise_do_not_speak_for_the_rest() {
    let (noisy, faint) = (noisy_scene([300, 400]), noise(&[1, 300, 400], 3));
    type Part<'a> = &'a dyn Fn(&[usize]) -> f32;
    let parts: [Part; 4] = [&|_| 0.0, &|at| 800.0 + 1.3 * at[2] as f32, &|at| 1000.0 + 0.3 * faint[at], &|at| {
        900.0 + 50.0 * (at[2] / 9 % 3) as f32
    }];
    for part in parts {
        let found =
            Noise::estimate(&[Array::from_fn(noisy.shape(), |at| if at[1] < 60 { part(at) } else { noisy[at] })]);
        [850.0, 1050.0, 1250.0].into_iter().for_each(|value| assert_near(found.level(0, value), 7.0, 0.06));
    }
}

#[test]
fn photon_noise_is_told_from_even_noise_and_drawn() {
    let (clean, level) = (scene([300, 400]), |clean: f32| (2.0 * (clean - 750.0)).sqrt());
    let found =
        Noise::estimate(&[clean.clone().zip(&noise(clean.shape(), 1), |clean, draw| clean + level(clean) * draw)]);
    for noise in [&found, &Noise::estimate(&[found.draw(clean, &mut random(2))])] {
        assert_eq!(noise.character.trend, Trend::Grows);
        [900.0, 1100.0, 1300.0].into_iter().for_each(|value| assert_near(noise.level(0, value), level(value), 0.06));
    }
}

#[test]
fn a_photomultiplier_s_tall_pulses_are_noise_and_no_outliers() {
    let (detector, photons) = (Detector { pulse_variance: 0.5, read_noise: 0.1 }, (scene([300, 400]) - 750.0) / 400.0);
    let found = Noise::estimate(&[detector.record(&photons, &mut random(1))]);
    assert!(!found.character.correlated && found.character.outliers < 2e-5, "{:?}", found.character);
    [0.4, 1.0]
        .into_iter()
        .for_each(|photons| assert_near(found.level(0, photons), detector.variance(photons).sqrt(), 0.1));
}

#[test]
fn stars_are_neither_noise_nor_outliers_but_hot_pixels_are() {
    let (mut points, mut random) = (Array::zeros(vec![1, 200, 200]), random(1));
    (0..40).for_each(|i| points[[0, 10 + i / 8 * 40, 10 + i % 8 * 25]] = 10_f32.powf(random.random_range(2.5..5.0)));
    let camera = Detector { pulse_variance: 0.0, read_noise: 2.0 };
    for (lens, outliers) in [(0.0, 40), (0.5, 0), (0.8, 0)] {
        let noisy = camera.record(&(gaussian_mean(&points, 2, lens) + 10.0), &mut random);
        let found = Noise::estimate(std::slice::from_ref(&noisy));
        assert_eq!(found.outliers(&noisy).len(), outliers, "{lens}");
        assert!(found.level(0, 1000.0) < 1.5 * camera.variance(1000.0).sqrt(), "{lens}: {}", found.level(0, 1000.0));
    }
}

#[test]
fn a_camera_s_grain_is_measured_nearly_as_if_the_clean_picture_were_known() {
    let grey = (scene([256, 256]).part(0) - 600.0) / 1000.0;
    let colours = Array::stack(&[&grey * 1.1, grey.clone(), grey * 0.8]);
    let ratios = |stream: usize| {
        let [clean, noisy] = photographed(&colours, &mut random(stream));
        let (known, found) =
            (NoiseMap::of_known(&noisy, &noisy - clean), Noise::estimate(std::slice::from_ref(&noisy)));
        assert!(found.character.correlated, "{stream}");
        let [(_, shown)] = found.maps(&noisy).try_into().unwrap();
        let [found, known] =
            [shown, known].map(|map| map.grain.levels[0].map(|band| band * stats::rms(&map.levels.values())));
        found[2] / known[2]
    };
    // Edges and compression add noise that plain parts do not show.
    let ratios: Vec<f32> = (0..9).map(ratios).collect();
    assert!(ratios.iter().all(|ratio| (0.5..1.3).contains(ratio)), "{ratios:?}");
    assert_near(stats::median(ratios), 1.0, 0.2);
}

#[test]
fn a_drawing_has_no_noise() {
    let blobs = gaussian_mean(&noise(&[1, 200, 200], 1), 2, 1.5);
    for drawing in [
        blobs.mapv(|value| f32::from(value > 0.0)),
        blobs.mapv(|value| ((value * 5.0).floor() * 37.0).rem_euclid(36.0).powi(3)),
    ] {
        assert_eq!(Noise::estimate(&[drawing]).sigma, 0.0);
    }
}

#[test]
fn runs_that_noise_would_have_broken_are_blank_and_dark_parts_are_not() {
    let noisy = noisy_scene([100, 120]);
    let is_blank = |at: &[usize]| at[1] == 40 || at[2] < 3;
    let holed = Array::from_fn(noisy.shape(), |at| if is_blank(at) { 0.0 } else { noisy[at] });
    let expected: Vec<bool> =
        Array::from_fn(noisy.shape(), |at| f32::from(is_blank(at))).iter().map(|&is| is > 0.0).collect();
    assert!(Noise::estimate(std::slice::from_ref(&holed)).blanks(&holed) == expected);
    let sparse = Detector { pulse_variance: 0.0, read_noise: 0.0 }.record(&(noisy * 1e-4), &mut random(2));
    assert!(!Noise::estimate(std::slice::from_ref(&sparse)).blanks(&sparse).contains(&true));
}

#[test]
fn the_bias_of_clipped_noise_is_undone() {
    for value in [0.0, 5.0, 10.0, 128.0, 250.0] {
        let mean = stats::mean(&noise(&[100_000], 1).mapv(|own| (value + 10.0 * own).clamp(0.0, 255.0)).values());
        assert!((Noise::white(10.0).unclipped(mean, 255.0) - value).abs() < 0.5, "{value} gave {mean}");
    }
}
