//! `deconvolve --psf`.

use ndarray::{Axis, Slice};
use unsmear::frames::{Array, ArrayExt, Depth, Layout, stats};
use unsmear::io::photograph;
use unsmear::simulate::{camera_track, gaussian, psnr, with_noise};

use super::{Desk, number, random};

/// The convolution by its definition, where the kernel lies wholly on the scene.
pub fn blurred(scene: &Array, kernel: &Array) -> Array {
    let reversed = kernel.slice_each_axis(|_| Slice::new(0, None, -1));
    let shape: Vec<usize> = scene.shape().iter().zip(kernel.shape()).map(|(length, side)| length + 1 - side).collect();
    Array::new(&shape, scene.windows(kernel.shape()).into_iter().map(|window| (&window * &reversed).sum()).collect())
}

/// A grey photograph under shake with 1% of noise, the kernel, and the sharp picture.
fn shaken(side: usize) -> (Array, Array, Array) {
    let (scene, kernel) = (photograph(side + 16).mean_part(), camera_track(17, &mut random(3)));
    (with_noise(blurred(&scene, &kernel), 0.01, &mut random(1)), kernel, scene.middle(side))
}

fn score(found: &Array, truth: &Array) -> f32 {
    psnr(&found.values(), &truth.values(), 1.0)
}

#[test]
fn a_picture_comes_back_sharp_to_its_borders_in_its_own_units() {
    let (desk, (input, kernel, sharp)) = (Desk::new(), shaken(130));
    desk.save("in.npy", &(&input * 3e4 + 1e3));
    desk.save("psf.npy", &(kernel.padded(&[40, 41]).window(&[-12, -12], &[40, 41]) * 500.0 + 100.0));
    let report = desk.ok("deconvolve in.npy --psf psf.npy -o out");
    assert!((number(&report["sigma"]) / 300.0 - 1.0).abs() < 0.1, "{report}");
    let found = (desk.load("out/restored.npy") - 1e3) / 3e4;
    assert!(score(&found, &sharp) > score(&input, &sharp) + 9.0, "{} dB", score(&found, &sharp));
    assert!((stats::mean(&found.values()) - stats::mean(&sharp.values())).abs() < 1e-3);
    let rim = |picture: &Array| picture.window(&[-4, 0], &[8, 130]);
    assert!(score(&rim(&found), &rim(&sharp)) > score(&rim(&input), &rim(&sharp)) + 4.0);
    assert!(score(&desk.load("out/psf.npy").at_origin(&[17, 17]), &kernel.at_origin(&[17, 17])) > 90.0);
    let shown = [&input, &found].map(|picture| desk.likeness("out/preview.png", picture));
    assert!(shown.iter().all(|&likeness| likeness > 0.99), "{shown:?}");
}

#[test]
fn a_colour_picture_keeps_its_depth_and_alpha_and_a_table_holds_a_kernel_row_by_row() {
    let (desk, scene, kernel) = (Desk::new(), photograph(96), camera_track(13, &mut random(4)));
    let mut planes: Vec<Array> =
        scene.parts().map(|colour| with_noise(blurred(&colour, &kernel) * 255.0, 2.0, &mut random(1))).collect();
    planes.push(Array::from_fn(&[84, 84], |at| (at[0] + at[1]) as f32));
    let input = Array::stack(&planes).moved(0, 2);
    desk.save_as("in.png", &Layout { depth: Depth::U8, ..Layout::new(input.shape()) }, &input);
    let line = |row: Array| row.iter().map(f32::to_string).collect::<Vec<_>>().join(",") + "\n";
    desk.write("psf.csv", kernel.parts().map(line).collect::<String>());
    desk.ok("deconvolve in.png --psf psf.csv -o sharp.png");
    assert_eq!(desk.layout("sharp.png"), desk.layout("in.png"));
    let [before, after] = ["in.png", "sharp.png"].map(|name| desk.load(name).moved(2, 0) / 255.0);
    let [was, is] = [&before, &after].map(|picture| score(&picture.parts_in(&(0..3)), &scene.middle(84)));
    assert!(is > was + 8.0 && before.part(3) == after.part(3), "{was} dB became {is}");
}

#[test]
fn each_trace_is_restored_apart_in_its_own_scale() {
    let desk = Desk::new();
    let kernel = Array::from_fn(&[31], |at| if at[0] < 15 { 0.0 } else { (-(at[0] as f32 - 15.0) / 4.0).exp() });
    let steps = gaussian(&[30], &mut random(0));
    let clean = Array::from_fn(&[1230], |at| steps[[at[0] / 41]]);
    let input = with_noise(blurred(&clean, &(&kernel / kernel.sum())), 0.02, &mut random(1));
    desk.save("in.csv", &Array::stack(&[input.clone(), &input * 1e4 + 5e4]));
    desk.save("psf.csv", &kernel);
    desk.ok("deconvolve in.csv --psf psf.csv -o out.npy");
    let (found, clean) = (desk.load("out.npy"), clean.middle(1200));
    assert!(score(&found.part(0), &clean) > score(&input, &clean) + 15.0, "{} dB", score(&found.part(0), &clean));
    assert!(score(&((found.part(1) - 5e4) / 1e4), &found.part(0)) > 50.0);
}

#[test]
fn a_wide_blur_does_not_ring_from_the_borders() {
    let (desk, kernel) = (Desk::new(), camera_track(27, &mut random(5)));
    let input = with_noise(blurred(&photograph(256).mean_part(), &kernel), 0.004, &mut random(1));
    desk.save("psf.npy", &kernel);
    let [far, near] = [230, 150].map(|side| {
        desk.save("in.npy", &input.middle(side));
        desk.ok("deconvolve in.npy --psf psf.npy -o out.npy");
        score(&desk.load("out.npy").middle(100), &photograph(256).mean_part().middle(100))
    });
    assert!(near > 29.0 && far > 33.0, "{near} dB near the borders, and {far} dB far from them");
}

#[test]
fn tiles_leave_no_seam() {
    let (desk, kernel) = (Desk::new(), camera_track(11, &mut random(3)));
    let scene = photograph(128).mean_part().mirrored(&[20, 0], &[50, 1010]);
    desk.save("in.npy", &with_noise(blurred(&scene, &kernel), 0.01, &mut random(1)));
    desk.save("psf.npy", &kernel);
    desk.ok("deconvolve in.npy --psf psf.npy -o out.npy");
    // The cut is near 500, and the scene is the same 256 further on.
    let errors = desk.load("out.npy") - scene.window(&[5, 5], &[40, 1000]);
    let [seam, elsewhere] = [484, 740].map(|left| stats::rms(&errors.window(&[0, left], &[40, 32]).values()));
    assert!(seam < 1.15 * elsewhere, "{seam} and {elsewhere}");
}

#[test]
fn clipped_lamps_and_photon_noise_do_not_ring() {
    let (desk, kernel) = (Desk::new(), camera_track(17, &mut random(3)));
    desk.save("psf.npy", &kernel);
    let dim = photograph(146).mean_part() * 0.5;
    let lamps =
        Array::from_fn(dim.shape(), |at| if at[0] % 50 / 3 == 12 && at[1] % 50 / 3 == 9 { 30.0 } else { dim[at] });
    let clipped = with_noise(blurred(&lamps, &kernel), 0.005, &mut random(1)).clamp(0.0, 1.0);
    let light = dim.pow2() * 4.0;
    let photons = blurred(&light, &kernel)
        .zip(&gaussian(&[130, 130], &mut random(2)), |light, draw| light + (light / 1e3).sqrt() * draw);
    for (input, sharp) in [(clipped, lamps.clamp(0.0, 1.0)), (photons, light)] {
        desk.save("in.npy", &input);
        desk.ok("deconvolve in.npy --psf psf.npy -o out.npy");
        let [was, is] =
            [input, desk.load("out.npy").clamp(0.0, 1.0)].map(|picture| score(&picture, &sharp.middle(130)));
        assert!(is > was + 5.0, "{was} dB became {is}");
    }
}

#[test]
fn a_lamp_whose_blue_was_compressed_below_the_top_does_not_ring() {
    let (desk, dim) = (Desk::new(), photograph(146) * 0.5);
    let disc = Array::from_fn(&[17, 17], |at| f32::from((at[0] as f32 - 8.0).hypot(at[1] as f32 - 8.0) < 4.0));
    let lamps =
        Array::from_fn(dim.shape(), |at| if at[1] % 50 / 3 == 12 && at[2] % 50 / 3 == 9 { 30.0 } else { dim[at] });
    let recorded = |(channel, top): (usize, f32)| {
        with_noise(blurred(&lamps.part(channel), &(&disc / disc.sum())), 0.005, &mut random(channel)).clamp(0.0, top)
    };
    let input = Array::stack(&[(0, 1.0), (1, 1.0), (2, 0.9)].map(recorded)).moved(0, 2);
    desk.save("in.npy", &input);
    desk.save("psf.npy", &disc);
    desk.ok("deconvolve in.npy --psf psf.npy -o out.npy");
    let sharp = lamps.clamp(0.0, 1.0).middle(130).moved(0, 2);
    let [was, is] = [input, desk.load("out.npy").clamp(0.0, 1.0)].map(|picture| score(&picture, &sharp));
    assert!(is > was + 3.0, "{was} dB became {is}");
}

#[test]
fn a_camera_s_blur_is_removed_in_linear_light() {
    let (desk, scene, kernel) = (Desk::new(), photograph(160).mean_part(), camera_track(17, &mut random(3)));
    desk.save("psf.npy", &kernel);
    // A gamma of 2.2 is within 1% of sRGB's curve.
    for (srgb, picture) in
        [(true, blurred(&scene.abs().powf(2.2), &kernel).powf(1.0 / 2.2)), (false, blurred(&scene, &kernel))]
    {
        let input = with_noise(picture * 255.0, 1.5, &mut random(1));
        desk.save_as("in.png", &Layout { depth: Depth::U8, ..Layout::new(input.shape()) }, &input);
        assert_eq!(desk.ok("deconvolve in.png --psf psf.npy -o out.npy")["srgb"], srgb);
        let [was, is] = [input, desk.load("out.npy")].map(|picture| score(&(picture / 255.0), &scene.middle(144)));
        assert!(is > was + 9.0, "{was} dB became {is}");
    }
}

#[test]
fn blurred_print_comes_out_as_dark_as_it_was() {
    let desk = Desk::new();
    let stroke = |at: &[usize]| {
        let ([row, letter], [y, x]) = ([at[0] / 18, at[1] / 9], [at[0] % 18, at[1] % 9]);
        let strokes = [x < 2, (5..7).contains(&x), y < 2, (8..10).contains(&y)];
        y < 10 && x < 7 && (0..4).any(|i| strokes[i] && (row * 7 + letter * letter * 5 + letter) >> i & 1 == 1)
    };
    let page = Array::from_fn(&[160, 160], |at| if stroke(at) { 0.15 } else { 0.9 });
    for (seed, gamma) in (4..7).flat_map(|seed| [(seed, 2.2), (seed, 1.0)]) {
        let kernel = camera_track(17, &mut random(seed));
        let input = with_noise(blurred(&page.powf(gamma), &kernel).powf(1.0 / gamma) * 255.0, 2.0, &mut random(1));
        desk.save("psf.npy", &kernel);
        desk.save_as("in.png", &Layout { depth: Depth::U8, ..Layout::new(input.shape()) }, &input);
        assert_eq!(desk.ok("deconvolve in.png --psf psf.npy -o out.npy")["srgb"], gamma > 1.0, "seed {seed}");
        let ink = page.middle(144).mapv(|value| f32::from(value < 0.5));
        let darkness = (desk.load("out.npy") / 255.0 * &ink).sum() / ink.sum();
        assert!(darkness < 0.35, "ink of 0.15 came out as {darkness} at seed {seed}");
    }
}

#[test]
fn the_tone_curve_is_told_under_strong_noise_too() {
    let (desk, scene) = (Desk::new(), photograph(160).mean_part());
    for (seed, srgb) in (4..8).flat_map(|seed| [(seed, true), (seed, false)]) {
        let (kernel, gamma) = (camera_track(15, &mut random(seed)), if srgb { 2.2 } else { 1.0 });
        let input =
            with_noise(blurred(&scene.abs().powf(gamma), &kernel).powf(1.0 / gamma) * 255.0, 5.0, &mut random(1));
        desk.save("psf.npy", &kernel);
        desk.save_as("in.png", &Layout { depth: Depth::U8, ..Layout::new(input.shape()) }, &input);
        assert_eq!(desk.ok("deconvolve in.png --psf psf.npy -o out.npy")["srgb"], srgb, "seed {seed}");
    }
}

#[test]
fn a_defocus_that_was_guessed_too_wide_gets_exit_3() {
    let desk = Desk::new();
    let disc = |radius: f32| {
        let disc = Array::from_fn(&[15, 15], |at| {
            (radius + 0.5 - (at[0] as f32 - 7.0).hypot(at[1] as f32 - 7.0)).clamp(0.0, 1.0)
        });
        &disc / disc.sum()
    };
    desk.save("in.npy", &with_noise(blurred(&photograph(200).mean_part(), &disc(5.0)), 0.004, &mut random(1)));
    desk.save("right.npy", &disc(5.0));
    desk.save("wide.npy", &disc(5.7));
    desk.ok("deconvolve in.npy --psf right.npy");
    desk.refuses(3, "deconvolve in.npy --psf wide.npy", &["narrower PSF"]);
}

#[test]
fn a_psf_that_is_not_the_blur_gets_exit_3() {
    let (desk, (input, kernel, sharp)) = (Desk::new(), shaken(130));
    desk.save("in.npy", &input);
    desk.save("sharp.npy", &with_noise(sharp, 0.01, &mut random(1)));
    desk.save("psf.npy", &kernel);
    desk.save("turned.npy", &kernel.slice_each_axis(|_| Slice::new(0, None, -1)).to_owned());
    desk.save("transposed.npy", &kernel.moved(1, 0));
    desk.refuses(3, "deconvolve sharp.npy --psf psf.npy", &["not the input's blur"]);
    desk.refuses(3, "deconvolve in.npy --psf transposed.npy", &["not the input's blur"]);
    desk.refuses(3, "deconvolve in.npy --psf turned.npy", &["turned by 180°"]);
}

#[test]
fn a_bad_psf_is_named_with_its_cause() {
    let desk = Desk::new();
    desk.save("in.png", &photograph(40).mean_part());
    let ones = |shape: &[usize]| Array::ones(shape);
    for (name, psf, cause) in [
        ("zeros.npy", Array::zeros(vec![5, 5]), "empty"),
        ("nan.npy", ones(&[5, 5]) * f32::NAN, "NaN"),
        ("infinite.npy", ones(&[5, 5]) * f32::INFINITY, "inf"),
        ("line.npy", ones(&[5]), "one axis"),
        ("volume.npy", ones(&[5, 5, 5]), "no peak"),
        ("series.npy", ones(&[2, 5, 5, 5]), "2×5×5×5"),
        ("wavelet.npy", Array::new(&[3], vec![-1., 2., -1.]).insert_axis(Axis(0)), "sum to about zero"),
        ("wide.npy", ones(&[3, 600]), "limit"),
    ] {
        desk.save(name, &psf);
        desk.refuses(1, &format!("deconvolve in.png --psf {name} -o out.png"), &[name, cause]);
    }
    assert!(!desk.path("out.png").exists());
}

#[test]
fn constant_and_tiny_inputs_come_back_finite() {
    let desk = Desk::new();
    desk.save("psf.npy", &camera_track(9, &mut random(0)));
    for shape in [&[1, 1][..], &[2, 9], &[5, 5, 3], &[2, 20, 20]] {
        let constant = Array::from_elem(shape, 7.0);
        desk.save("in.npy", &constant);
        desk.ok("deconvolve in.npy --psf psf.npy -o out.npy");
        assert_eq!(desk.load("out.npy"), constant);
        desk.save("in.npy", &gaussian(shape, &mut random(1)));
        desk.ok("deconvolve in.npy --psf psf.npy -o noise.npy");
        let [given, found] = ["in.npy", "noise.npy"].map(|name| desk.load(name));
        assert!(found.shape() == shape && stats::rms(&found.values()) < 2.0 * stats::rms(&given.values()), "{shape:?}");
    }
}
