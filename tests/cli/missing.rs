//! NaN is a missing sample in every job.

use ndarray::Axis;
use rand::RngExt;
use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::io::mnist::test_digits;
use unsmear::io::photograph;
use unsmear::simulate::{camera_track, gaussian, psnr, with_noise};

use super::known_blur::blurred;
use super::{Desk, number, random};

/// The array without this `share` of its samples, and without a run of them.
fn holed(array: &Array, share: f64) -> Array {
    let (mut random, mut holed) = (random(9), array.clone());
    holed.mapv_inplace(|value| if random.random_bool(share) { f32::NAN } else { value });
    holed.values_mut()[array.len() / 3..][..12].fill(f32::NAN);
    holed
}

/// The PSNR over the samples of `input` that are there; `found` must lack exactly the others.
#[track_caller]
fn score(found: &Array, truth: &Array, input: &Array) -> f32 {
    let kept = |array: &Array| {
        array.iter().zip(input).filter(|(_, own)| !own.is_nan()).map(|(value, _)| *value).collect::<Vec<_>>()
    };
    psnr(&kept(found), &kept(truth), 1.0)
}

#[test]
fn denoising_and_a_known_blur_lose_little_and_return_the_gaps() {
    let (desk, kernel) = (Desk::new(), camera_track(11, &mut random(3)));
    desk.save("psf.npy", &kernel);
    let (picture, digits, scene) = (photograph(100).moved(0, 2), test_digits(40), photograph(110).mean_part());
    for (command, clean, noisy) in [
        ("denoise in.npy", picture.clone(), with_noise(picture, 0.1, &mut random(0))),
        ("denoise in.npy --prior digits", digits.clone(), with_noise(digits, 0.2, &mut random(0))),
        (
            "deconvolve in.npy --psf psf.npy",
            scene.middle(100),
            with_noise(blurred(&scene, &kernel), 0.01, &mut random(0)),
        ),
    ] {
        let input = holed(&noisy, 0.03);
        let [whole, partial] = [&noisy, &input].map(|own| {
            desk.save("in.npy", own);
            desk.ok(&format!("{command} -o out.npy"));
            let found = desk.load_with_gaps("out.npy");
            assert_eq!(found.seen(), own.seen(), "{command}");
            score(&found, &clean, &input)
        });
        assert!(partial > whole - 0.6, "{command}: {partial} dB, and {whole} dB with nothing missing");
    }
}

#[test]
fn blind_deconvolution_does_not_fit_them_and_gives_zeros_there() {
    let desk = Desk::new();
    for (kind, flags, share, least) in [
        ("periodic", "--shape 12x10 --count 200", 0.01, 0.9999),
        ("periodic", "--picture picture.npy --count 200", 0.001, 0.9999),
        ("pulses", "--shape 500 --count 20 --noise 0.05", 0.02, 0.999),
        ("pulses", "--shape 40x40 --noise 0.1", 0.02, 0.999),
        ("burst", "--shape 100 --count 5 --noise 0.01", 0.003, 0.997),
    ] {
        desk.save("picture.npy", &photograph(32).moved(0, 2));
        desk.ok(&format!("simulate {kind} {flags} -o made"));
        let mut frames = holed(&desk.load("made/frames.npy"), share);
        frames.index_axis_mut(Axis(0), 2).fill(f32::NAN);
        desk.save("in.npy", &frames);
        let report = desk.ok("deconvolve in.npy --truth made/common.npy -o out");
        assert!(report["kind"] == kind && number(&report["truth"]["cosine"]) > least, "{flags}: {}", report["truth"]);
        let sparse = desk.load("out/sparse.npy");
        assert!(sparse.part(2).abs().sum() == 0.0 && sparse.part(3).abs().sum() > 0.0, "{flags}");
        if sparse.shape() == frames.shape() {
            assert_eq!((sparse * (1.0 - frames.seen())).abs().sum(), 0.0, "{flags}");
        }
    }
}

#[test]
fn recovery_takes_them_for_measurements_that_were_not_made() {
    let (desk, clean) = (Desk::new(), test_digits(8).reshaped(&[8, 784]));
    let matrix = gaussian(&[500, 784], &mut random(0)) / 500f32.sqrt();
    let measured = Array::from_fn(&[8, 500], |at| (matrix.part(at[1]) * clean.part(at[0])).sum());
    desk.save("in.npy", &holed(&measured, 0.2));
    desk.save("A.npy", &matrix);
    desk.ok("recover in.npy --matrix A.npy -o out.npy");
    let error = stats::mean_squared_error(&desk.load("out.npy").values(), &clean.values());
    assert!(error < 2e-4, "{error}");
}

#[test]
fn training_does_not_learn_them() {
    let desk = Desk::new();
    let waves = Array::from_fn(&[300, 60], |at| 5.0 + (at[1] as f32 / 2.0 + at[0] as f32).sin());
    desk.save("holed.npy", &holed(&waves, 0.1));
    desk.ok("train holed.npy --latent 3 --hidden 32 --epochs 3");
    desk.save("noisy.npy", &with_noise(waves.clone(), 0.3, &mut random(0)));
    desk.ok("denoise noisy.npy --prior prior.safetensors -o out.npy");
    let error = stats::mean_squared_error(&desk.load("out.npy").values(), &waves.values());
    assert!(error < 0.09 * 0.12, "{error}, where three latents allow 0.0045");
}
