//! Z-stacks under a measured PSF, or the optics alone.

use rand::RngExt;
use rand_distr::Poisson;
use unsmear::deconvolve::Optics;
use unsmear::frames::{Array, ArrayExt, Calibration, Depth, Layout, Notes, Source, stats};
use unsmear::simulate::{self, Recording};

use super::{Desk, number, random};

pub const OPTICS: &str = "--psf widefield --na 1.2 --wavelength 520";

/// As Fiji saves a stack, with voxels that are so many times 100 by 250 nanometres.
pub fn layout(stack: &Array, axes: &str, scale: f64) -> Layout {
    let calibration =
        Calibration { pixel: Some([0.1 * scale; 2]), spacing: Some(0.25 * scale), unit: "um".into(), interval: None };
    Layout { notes: Notes { calibration, ..Notes::default() }, ..stack.layout() }.with_axes(axes).unwrap()
}

/// On voxels of this `scale`, out to a voxel short of this `reach`.
pub fn psf(wavelength: f32, scale: f64, reach: [usize; 3]) -> Array {
    let optics = Optics { na: Some(1.2), wavelengths: vec![wavelength], ..Optics::default() };
    optics.psf(&layout(&Array::zeros(&reach[..]), "ZYX", scale)).unwrap().taps().clone()
}

/// A camera's recording of spots and of a bright wall that runs out of the stack at one side; and the specimen in its units.
pub fn recording(psf: &Array, extent: [usize; 3], photons: f32, stream: usize) -> (Array, Array) {
    let (grid, mut random) = ([0, 1, 2].map(|axis| extent[axis] + psf.shape()[axis]), random(stream));
    let bell = Array::from_fn(&[3, 5, 5], |at| {
        (-(2.0 * at[0].abs_diff(1) as f32 + (at[1].abs_diff(2).pow(2) + at[2].abs_diff(2).pow(2)) as f32 / 1.6)).exp()
    });
    let blurred = |light: Array, by: &Array| {
        Recording::circular(Array::stack(&[by.at_origin(&grid)]), Array::stack(&[light])).frames.part(0)
    };
    let spots = simulate::bernoulli_gaussian(&grid, 1e-3, &mut random).abs();
    let corner = [0, 1, 2].map(|axis| psf.shape()[axis] as isize / 2);
    let light =
        blurred(Array::from_fn(&grid, |at| spots[at] + 0.03 * f32::from(at[2] < corner[2] as usize + 5)), &bell)
            * photons;
    let counts = blurred(light.clone(), psf)
        .window(&corner, &extent)
        .mapv(|mean| random.sample(Poisson::new(mean + 5.0).unwrap()));
    (counts * 2.0 + 100.0, light.window(&corner, &extent) * 2.0 + 110.0)
}

/// In dB over the `input`. Haze from outside stays in the background, so a constant does not count.
fn gain(result: &Array, input: &Array, truth: &Array) -> f32 {
    20.0 * (stats::deviation(&(input - truth).values()) / stats::deviation(&(result - truth).values())).log10()
}

const EXTENT: [usize; 3] = [20, 60, 64];

#[test]
fn a_bead_as_it_was_recorded_and_the_optics_alone_both_sharpen_a_stack_and_keep_its_light() {
    let desk = Desk::new();
    let (stack, truth) = recording(&psf(520.0, 1.0, EXTENT), EXTENT, 6000.0, 0);
    desk.save_as("stack.tif", &Layout { depth: Depth::U16, ..layout(&stack, "ZYX", 1.0) }, &stack);
    // At finer voxels, off centre, on an offset and noisy.
    let fine = psf(520.0, 0.8, [25, 65, 65]);
    let bead = simulate::with_noise(
        fine.window(&[6, 0, 20], &[40, 110, 100]) * (3e4 / fine[[24, 64, 64]]) + 500.0,
        3.0,
        &mut random(1),
    );
    desk.save_as("bead.tif", &layout(&bead, "ZYX", 0.8), &bead);
    for flags in ["--psf bead.tif", OPTICS] {
        desk.ok(&format!("deconvolve stack.tif {flags} -o out"));
        let result = desk.load("out/restored.tif");
        assert!(gain(&result, &stack, &truth) > 4.0, "{flags}: {} dB", gain(&result, &stack, &truth));
        // An end slice cannot be told well from what lies just outside, but it is no worse than it was, and not lit up.
        for end in [0, 19] {
            let [own, given, truth] = [&result, &stack, &truth].map(|own| own.part(end));
            assert!(gain(&own, &given, &truth) > 0.0, "{flags}: {} dB in slice {end}", gain(&own, &given, &truth));
            assert!(stats::mean(&own.values()) < 1.35 * stats::mean(&result.values()), "{flags}: slice {end}");
        }
        // The border that light comes in through is no brighter than the wall is further in.
        let [border, wall] = [0, 2].map(|left| stats::mean(&result.window(&[0, 0, left], &[20, 60, 2]).values()));
        assert!((border / wall - 1.0).abs() < 0.3, "{flags}: {border} beside {wall}");
        assert!((stats::mean(&result.values()) / stats::mean(&stack.values()) - 1.0).abs() < 1e-4);
        assert_eq!(desk.layout("out/restored.tif"), layout(&stack, "ZYX", 1.0));
        assert!(result.parts().any(|slice| desk.likeness("out/preview.png", &slice) > 0.9), "{flags}");
    }
}

#[test]
fn each_channel_and_moment_is_restored_apart_with_its_own_psf() {
    let (desk, extent) = (Desk::new(), [12, 32, 36]);
    let stacks = [(450.0, 3000.0), (650.0, 500.0), (450.0, 900.0), (650.0, 4000.0)]
        .map(|(wavelength, photons)| recording(&psf(wavelength, 1.0, extent), extent, photons, photons as usize).0);
    let series = Array::stack(&stacks).reshaped(&[2, 2, 12, 32, 36]).moved(1, 2);
    desk.save_as("series.tif", &layout(&series, "TZCYX", 1.0), &series);
    desk.ok("deconvolve series.tif --psf widefield --na 1.2 --wavelength 450,650 -o out");
    assert_eq!(desk.layout("out/restored.tif"), layout(&series, "TZCYX", 1.0));
    let together = desk.load("out/restored.tif").moved(2, 1).part(1).part(1);

    desk.save("last.npy", &stacks[3]);
    desk.ok("deconvolve last.npy --psf widefield --na 1.2 --wavelength 650 --pixel-size 100 --z-step 250 -o alone.npy");
    assert!(stats::cosine(&desk.load("alone.npy").values(), &together.values()) > 0.9999);
    desk.ok("deconvolve series.tif --psf out/psf.tif -o again.npy");
    assert!(stats::cosine(&desk.load("again.npy").moved(2, 1).part(1).part(1).values(), &together.values()) > 0.995);
}

#[test]
fn tiles_leave_no_seam() {
    let (desk, psf) = (Desk::new(), psf(520.0, 1.0, [4, 10, 10]));
    let stack = recording(&psf, [8, 24, 420], 5000.0, 0).0;
    desk.save("psf.npy", &psf);
    let [tiled, whole] = [stack.clone(), stack.window(&[0, 0, 60], &[8, 24, 300])].map(|own| {
        desk.save("stack.npy", &own);
        let found = &desk.ok("deconvolve stack.npy --psf psf.npy --memory 0 -o out.npy")["volumes"][0];
        assert!((number(&found["background"]) - 110.0).abs() < 2.0, "{found}");
        (desk.load("out.npy").middle(60) - 110.0) / number(&found["scale"])
    });
    assert!(stats::rms(&(&tiled - &whole).values()) < 0.1 * stats::rms(&whole.values()));
}

#[test]
fn holes_padding_hot_pixels_and_clipping_do_not_spoil_their_surroundings() {
    let (desk, psf) = (Desk::new(), psf(520.0, 1.0, [7, 14, 14]));
    let (stack, truth) = recording(&psf, EXTENT, 6000.0, 0);
    let ceiling = stats::quantile(stack.iter().copied(), 0.998);
    let damaged = Array::from_fn(&EXTENT, |at| match *at {
        [_, _, 58..64] => 0.0,
        [9, 20..24, 30..34] => f32::NAN,
        [_, 40, 30] | [_, 11, 45] => ceiling,
        _ => stack[at].min(ceiling),
    });
    desk.save("stack.npy", &damaged);
    desk.save("psf.npy", &psf);
    desk.ok("deconvolve stack.npy --psf psf.npy -o out.npy");
    let result = desk.load_with_gaps("out.npy");
    assert!(
        result.iter().zip(&damaged).all(|(own, given)| (own.is_nan(), *own == 0.0) == (given.is_nan(), *given == 0.0))
    );
    let result = result.zip(&truth, |own, truth| if own > 0.0 { own } else { truth });
    assert!(gain(&result, &stack, &truth) > 6.0, "{} dB", gain(&result, &stack, &truth));
}

#[test]
fn a_solid_body_does_not_become_a_shell() {
    let (desk, mut random) = (Desk::new(), random(0));
    let radius = |at: &[usize], depth: f32| {
        ((at[0] as f32 - 12.0) * depth).hypot((at[1] as f32 - 24.0).hypot(at[2] as f32 - 24.0))
    };
    let bell = Array::from_fn(&[24, 48, 48], |at| (-radius(at, 0.75).powi(2) / 4.5).exp());
    let ball = Array::from_fn(&[24, 48, 48], |at| 200.0 * f32::from(radius(at, 2.5) < 9.0));
    let blurred =
        Recording::circular(Array::stack(&[bell.at_origin(&[24, 48, 48]) / bell.sum()]), Array::stack(&[ball])).frames;
    desk.save("stack.npy", &blurred.part(0).mapv(|mean| random.sample(Poisson::new(mean + 2.0).unwrap())));
    desk.save("psf.npy", &bell);
    desk.ok("deconvolve stack.npy --psf psf.npy -o out.npy");
    let (low, high) = stats::extremes(&desk.load("out.npy").window(&[12, 24, 18], &[1, 1, 13]).values());
    assert!(low > 160.0 && high < 270.0, "{low} to {high}");
}

#[test]
fn bright_beads_whose_edges_look_like_noise_are_restored() {
    let (desk, psf) = (Desk::new(), psf(520.0, 1.15, [8, 15, 15]));
    let (stack, truth) = recording(&psf, EXTENT, 1e6, 0);
    desk.save("stack.npy", &stack);
    desk.save("psf.npy", &psf);
    desk.ok("deconvolve stack.npy --psf psf.npy -o out.npy");
    let gained = gain(&desk.load("out.npy"), &stack, &truth);
    assert!(gained > 10.0, "{gained} dB");
}

#[test]
fn a_dim_body_among_far_brighter_beads_is_not_put_out() {
    let (desk, psf) = (Desk::new(), psf(520.0, 1.0, [8, 15, 15]));
    let radius = |at: &[usize]| ((at[0] as f32 - 10.0) * 2.5).hypot((at[1] as f32 - 30.0).hypot(at[2] as f32 - 30.0));
    let ball = Array::from_fn(&EXTENT, |at| 1000.0 * f32::from(radius(at) < 6.0));
    let mut light = ball.clone();
    (0..20).for_each(|i| light[[3 + i * 7 % 14, 5 + i * 23 % 50, 5 + i * 37 % 54]] = 3e6);
    let blurred = Recording::circular(Array::stack(&[psf.at_origin(&EXTENT)]), Array::stack(&[light])).frames.part(0);
    desk.save("stack.npy", &simulate::photon_counts(&(blurred.abs() + 5.0), 0.0, &mut random(0)));
    desk.save("psf.npy", &psf);
    desk.ok("deconvolve stack.npy --psf psf.npy -o out.npy");
    let result = desk.load("out.npy");
    let inside = result.iter().zip(&ball).filter(|&(_, &light)| light > 0.0).map(|(&own, _)| own);
    let quartile = stats::quantile(inside, 0.75);
    assert!(quartile > 500.0, "{quartile}");
}

#[test]
fn an_even_field_comes_back_without_structure() {
    let (desk, mut random) = (Desk::new(), random(0));
    let flat = Array::from_fn(&EXTENT, |_| random.sample(Poisson::new(25.0).unwrap()));
    desk.save_as("flat.tif", &layout(&flat, "ZYX", 1.0), &flat);
    desk.ok(&format!("deconvolve flat.tif {OPTICS} -o out.npy"));
    let (low, high) = stats::extremes(&desk.load("out.npy").values());
    // The noise itself reaches from 7 to 48.
    assert!(low > 24.0 && high < 30.0, "{low} to {high}");
}

#[test]
fn a_psf_of_the_wrong_scale_is_distrusted_and_wrong_optics_are_refused() {
    let desk = Desk::new();
    let stack = recording(&psf(520.0, 1.0, EXTENT), EXTENT, 6e4, 0).0;
    desk.save_as("stack.tif", &layout(&stack, "ZYX", 1.0), &stack);
    desk.save("bare.npy", &stack);
    desk.save("slice.png", &stack.part(0));
    let report = desk.exits(3, &format!("deconvolve stack.tif {OPTICS} --pixel-size 50 -o out.npy"));
    assert!(report["reason"].as_str().unwrap().contains("voxel sizes"));
    // Half as wide again leaves far less unexplained, but more than a narrower one does.
    let report = desk.exits(3, &format!("deconvolve stack.tif {OPTICS} --pixel-size 65 --z-step 160 -o out.npy"));
    assert!(report["reason"].as_str().unwrap().contains("narrower"), "{report}");
    assert!(desk.exits(3, "deconvolve stack.tif")["reason"].as_str().unwrap().contains("--psf"));
    for (code, arguments, word) in [
        (2, "stack.tif --psf widefield --wavelength 520", "--na"),
        (2, "stack.tif --psf confocal --na 1.2", "--wavelength"),
        (2, "stack.tif --psf widefield --na 1.2 --wavelength 0.52", "--wavelength"),
        (2, "stack.tif --psf widefield --na 1.4 --index 1.33 --wavelength 520", "impossible"),
        (2, "stack.tif --psf widefield --na 1.2 --wavelength 520 --pinhole 1", "--pinhole"),
        (2, "bare.npy --psf widefield --na 1.2 --wavelength 520 --z-step 250", "--pixel-size"),
        (2, "bare.npy --psf widefield --na 1.2 --wavelength 520 --pixel-size 100", "--z-step"),
        (2, "stack.tif --psf bare.npy --na 1.2", "--na"),
        (1, "stack.tif --psf widefield --na 1.2 --wavelength 520,600", "channels"),
        (1, "slice.png --psf widefield --na 1.2 --wavelength 520", "no z-stack"),
    ] {
        desk.refuses(code, &format!("deconvolve {arguments}"), &[word]);
    }
}

#[test]
fn slices_that_grow_apart_are_no_burst() {
    let desk = Desk::new();
    for stream in 0..3 {
        // Every wave turns by at least a fifth of a radian from slice to slice.
        let mut waves = unsmear::simulate::gaussian(&[12, 4], &mut random(stream));
        (0..12).for_each(|i| waves[[i, 0]] += waves[[i, 0]].signum());
        let wave = |at: &[usize], i: usize| {
            (0..3).map(|axis| waves[[i, axis]] * at[axis] as f32 / 5.0).sum::<f32>() + 9.0 * waves[[i, 3]]
        };
        let stack = Array::from_fn(&[16, 64, 64], |at| 30.0 + (0..12).map(|i| wave(at, i).sin()).sum::<f32>());
        desk.save("stack.npy", &unsmear::simulate::with_noise(stack, 0.5, &mut random(9)));
        let run = desk.run("deconvolve stack.npy -o out");
        assert!(run.code == 3 && run.stderr.contains("--psf"), "{stream}: {}", run.stdout);
    }
}
