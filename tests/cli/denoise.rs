use unsmear::Context;
use unsmear::frames::{Array, ArrayExt, Depth, Layout, stats};
use unsmear::io::mnist::test_digits;
use unsmear::prior::{Checkpoint, Generator};
use unsmear::simulate::{gaussian, psnr, with_noise};

use super::{Desk, number, random};

/// Saves a random generator of these widths, and samples of it with these latents.
fn bring_generator(desk: &Desk, widths: &[usize], latents: &Array) -> Array {
    let device = Context::default().device;
    let generator = Generator::random(widths, &mut random(0), &device);
    let latents = burn::tensor::Tensor::from_data(
        burn::tensor::TensorData::new(latents.values().to_vec(), latents.shape().to_vec()),
        &device,
    );
    let samples = generator.generate(latents);
    desk.write(
        "own.safetensors",
        Checkpoint { name: String::new(), generator: Some(generator), refiner: None }.to_bytes(),
    );
    Array::new(&samples.dims(), samples.into_data().try_into_vec().unwrap())
}

/// Flat shapes and a slope, in 0..1.
pub fn drawing(height: usize, width: usize) -> Array {
    Array::from_fn(&[height, width], |at| {
        let (y, x) = (at[0] as f32, at[1] as f32);
        0.4 + 0.2 * (x / 70.0).sin()
            + 0.3 * f32::from((y % 90.0 - 40.0).hypot(x % 110.0 - 50.0) < 30.0 || (x + y) % 200.0 < 40.0)
    })
}

#[test]
fn the_example_ranks_the_methods() {
    let desk = Desk::new();
    let scores = &desk.ok("denoise --sigma 0.3")["psnr"];
    let [noisy, autoencoder, descent, auto] =
        ["noisy", "autoencoder", "descent", "auto"].map(|method| number(&scores[method]));
    assert!(noisy + 3.0 < autoencoder && autoencoder < descent && descent + 2.0 < auto, "{scores}");
    assert!(stats::deviation(&desk.load("digits.png").values()) > 10.0);
}

#[test]
fn the_flip_rescues_starts_on_the_wrong_side() {
    let desk = Desk::new();
    let clean =
        bring_generator(&desk, &[1, 100, 300], &gaussian(&[40, 1], &mut random(1)).mapv(|draw| draw.signum() * 1.5));
    desk.save("clean.npy", &clean);
    let recovered = |flags: &str| {
        desk.ok(&format!(
            "denoise clean.npy --prior own.safetensors --method descent --start random --restarts 1 {flags} -o out.npy"
        ));
        desk.load("out.npy")
            .parts()
            .zip(clean.parts())
            .filter(|(found, truth)| psnr(&found.values(), &truth.values(), 1.0) > 60.0)
            .count()
    };
    assert!(recovered("--fixed-step --step 0.5 --sign-flip never") < 30);
    for flags in [
        "--fixed-step --step 0.5 --sign-flip always",
        "--fixed-step --step 0.5 --sign-flip converged",
        "--sign-flip always",
        "",
    ] {
        assert_eq!(recovered(flags), 40, "{flags}");
    }
}

#[test]
fn a_deep_generator_leaves_the_paper_s_share_of_the_noise_and_gives_its_latents() {
    let desk = Desk::new();
    let latents = gaussian(&[100, 6], &mut random(1));
    let clean = bring_generator(&desk, &[6, 80, 200, 600], &latents);
    desk.save("noisy.npy", &with_noise(clean.clone(), 0.01, &mut random(2)));
    desk.ok("denoise noisy.npy --prior own.safetensors --method descent --latents latents.npy -o out.npy");
    let share = stats::mean_squared_error(&desk.load("out.npy").values(), &clean.values()) / 1e-4;
    assert!((0.007..0.013).contains(&share), "{share}, where k/n is 0.01");
    assert!(stats::cosine(&desk.load("latents.npy").values(), &latents.values()) > 0.999);
}

#[test]
fn digits_are_recognised_in_any_units_and_clean_ones_are_left_alone() {
    let desk = Desk::new();
    let clean = test_digits(40);
    for (sigma, white, least) in [(0.0, 1.0, 80.0), (0.2, 1.0, 24.5), (0.2, 255.0, 24.5), (0.8, 1.0, 16.0)] {
        desk.save("in.npy", &with_noise(clean.clone(), sigma, &mut random(0)).mapv(|value| value * white));
        assert_eq!(desk.ok("denoise in.npy -o out.npy")["inputs"][0]["prior"], "digits");
        let score = psnr(&desk.load("out.npy").mapv(|value| value / white).values(), &clean.values(), 1.0);
        assert!(score > least, "σ = {sigma}: {score} dB");
    }
}

#[test]
fn threads_do_not_change_the_result() {
    let desk = Desk::new();
    desk.save("digits.npy", &with_noise(test_digits(150), 0.3, &mut random(0)));
    desk.save("picture.npy", &with_noise(drawing(90, 800), 0.1, &mut random(0)));
    for (input, least) in [("digits.npy", 50.0), ("picture.npy", 100.0)] {
        let [one, three] = [1, 3].map(|threads| {
            desk.ok(&format!("denoise {input} --threads {threads} -o out.npy"));
            desk.load("out.npy").into_values()
        });
        assert!(psnr(&one, &three, 1.0) > least, "{input}: {} dB", psnr(&one, &three, 1.0));
    }
}

#[test]
fn each_colour_is_a_sample_of_its_own_and_alpha_is_kept() {
    let desk = Desk::new();
    let planes = with_noise(test_digits(80), 0.2, &mut random(0));
    desk.save("grey.npy", &planes);
    desk.save("colour.npy", &planes.clone().reshaped(&[20, 4, 28, 28]).moved(1, 3));
    for (name, axes) in [("grey", "TYX"), ("colour", "TYXA")] {
        desk.ok(&format!(
            "denoise {name}.npy --axes {axes} --prior digits-20 --method autoencoder --latents {name}-latents.npy"
        ));
    }
    let (grey, colour) = (desk.load("grey-denoised.npy"), desk.load("colour-denoised.npy").moved(3, 1));
    let expected = Array::from_fn(&[80, 28, 28], |at| if at[0] % 4 == 3 { planes[at] } else { grey[at] });
    assert!(psnr(&colour.values(), &expected.values(), 1.0) > 100.0);
    let latents = desk.load("grey-latents.npy").reshaped(&[20, 4, 20]).window(&[0; 3], &[20, 3, 20]);
    assert!(psnr(&desk.load("colour-latents.npy").values(), &latents.values(), 1.0) > 90.0);
}

#[test]
fn what_is_not_a_digit_is_not_made_one() {
    let desk = Desk::new();
    let clean = Array::from_fn(&[30, 28, 28], |at| f32::from((at[1] + at[0]) % 9 < 2 || at[2] % 13 < 2));
    let noisy = with_noise(clean.clone(), 0.1, &mut random(0));
    desk.save("grids.npy", &noisy);
    for (flags, code, prior) in [("", 0, "photo"), ("--prior digits", 3, "digits")] {
        assert_eq!(desk.exits(code, &format!("denoise grids.npy {flags} -o out.npy"))["inputs"][0]["prior"], prior);
        assert!(
            psnr(&desk.load("out.npy").values(), &clean.values(), 1.0) > psnr(&noisy.values(), &clean.values(), 1.0)
        );
    }
}

#[test]
fn letters_are_not_taken_for_digits_under_strong_noise() {
    let desk = Desk::new();
    // An H, an E and a K, in several places.
    let letters = Array::from_fn(&[64, 28, 28], |at| {
        let (y, x) = (at[1] as f32 - 4.0 - (at[0] % 2) as f32, at[2] as f32 - 6.0 - (at[0] % 4) as f32);
        let near = |value: f32, line: f32| (value - line).abs() < 1.5;
        let strokes = [
            near(x, 12.0) || near(y, 9.0),
            near(y, 1.0) || near(y, 9.0) || near(y, 17.0),
            near((y - 9.0).abs(), 0.8 * x - 1.0),
        ];
        f32::from((0.0..19.0).contains(&y) && (0.0..14.0).contains(&x) && (near(x, 1.0) || strokes[at[0] % 3]))
    });
    for (clean, prior) in [(letters, "photo"), (test_digits(64), "digits")] {
        desk.save("in.npy", &with_noise(clean, 0.5, &mut random(0)));
        assert_eq!(desk.ok("denoise in.npy -o out.npy")["inputs"][0]["prior"], prior);
    }
}

#[test]
fn what_is_no_picture_at_all_gets_exit_3() {
    let desk = Desk::new();
    desk.save("rows.npy", &gaussian(&[100, 300], &mut random(0)).abs());
    desk.exits(3, "denoise rows.npy");
}

#[test]
fn pictures_of_any_size_units_and_offset_gain_alike() {
    let desk = Desk::new();
    for (height, width, scale, offset, gain) in [
        (97, 131, 1.0, 0.0, 10.0),
        (97, 131, 1e-12, 0.0, 10.0),
        (97, 131, 1e9, 1e12, 10.0),
        (1, 3000, 1.0, 0.0, 4.0),
        (900, 3, 1.0, 0.0, 4.0),
    ] {
        let clean = drawing(height, width);
        let noisy = with_noise(clean.clone(), 0.08, &mut random(0));
        desk.save("in.npy", &noisy.clone().mapv(|value| value * scale + offset));
        desk.ok("denoise in.npy -o out.npy");
        let result = desk.load("out.npy").mapv(|value| (value - offset) / scale);
        let gained = psnr(&result.values(), &clean.values(), 1.0) - psnr(&noisy.values(), &clean.values(), 1.0);
        // Each tile keeps the mean of all that it sees, so with two the whole is kept only to a share of the noise.
        let drift = if height > 768 { 0.005 * 0.08 } else { 1e-4 };
        assert!(gained > gain, "{height}×{width} times {scale}: {gained} dB");
        assert!(
            (stats::mean(&result.values()) - stats::mean(&noisy.values())).abs() < drift,
            "{height}×{width} times {scale}"
        );
    }
}

#[test]
fn tiles_leave_no_seams() {
    let desk = Desk::new();
    let noisy = with_noise(drawing(64, 1000), 0.1, &mut random(0));
    for turned in [false, true] {
        let upright = |picture: Array| if turned { picture.moved(1, 0) } else { picture };
        // The whole is cut at about 500; its middle alone is one tile.
        let [whole, middle] = [(0, 1000), (256, 512)].map(|(left, width)| {
            desk.save("in.npy", &upright(noisy.window(&[0, left], &[64, width])));
            desk.ok("denoise in.npy --sigma 0.1 -o out.npy");
            upright(desk.load("out.npy")).window(&[0, 450 - left], &[64, 100])
        });
        let difference = whole.zip(&middle, |a, b| a - b);
        assert!(stats::deviation(&difference.values()) < 0.001, "{}", stats::deviation(&difference.values()));
    }
}

#[test]
fn photon_noise_is_taken_from_dark_and_bright_parts_alike() {
    let desk = Desk::new();
    let clean = drawing(200, 260).mapv(|value| 10.0 + 900.0 * (value - 0.2).powi(2));
    let noisy =
        clean.clone().zip(&gaussian(clean.shape(), &mut random(0)), |light, draw| light + light.sqrt() * draw + 500.0);
    desk.save_as("in.tif", &Layout { depth: Depth::U16, ..Layout::new(noisy.shape()) }, &noisy);
    desk.ok("denoise in.tif -o out.npy");
    let errors = desk.load("out.npy").zip(&clean, |found, light| (found - 500.0 - light) / light.sqrt());
    for bright in [false, true] {
        let own: Vec<f32> = errors
            .values()
            .iter()
            .zip(&clean)
            .filter(|(_, light)| (**light > 100.0) == bright)
            .map(|(error, _)| *error)
            .collect();
        assert!(stats::rms(&own) < 0.35, "{bright}: {}", stats::rms(&own));
    }
}

#[test]
fn files_that_are_denoised_side_by_side_come_out_as_they_would_alone() {
    let desk = Desk::new();
    for i in 0..5 {
        desk.save(&format!("in/{i}.npy"), &with_noise(drawing(90 - 15 * i, 50), 0.02 * (i + 1) as f32, &mut random(i)));
    }
    let report = desk.ok("denoise in -o out --threads 3");
    for i in 0..5 {
        let alone = desk.ok(&format!("denoise in/{i}.npy -o alone.npy"));
        assert_eq!(report["inputs"][i], alone["inputs"][0]);
        assert_eq!(desk.load(&format!("out/{i}.npy")), desk.load("alone.npy"));
    }
}

#[test]
fn a_folder_keeps_its_names_depths_and_alpha() {
    let desk = Desk::new();
    let grey = with_noise(drawing(40, 50), 0.03, &mut random(0));
    let rgba = Array::stack(&[grey.clone(), grey.clone(), grey.clone(), drawing(40, 50)])
        .moved(0, 2)
        .mapv(|value| (value * 200.0).round());
    desk.save_as("in/é 1.PNG", &Layout { depth: Depth::U8, ..Layout::new(rgba.shape()) }, &rgba);
    desk.save_as(
        "in/deep.tif",
        &Layout { depth: Depth::U16, ..Layout::new(grey.shape()) },
        &grey.mapv(|value| value * 60_000.0),
    );
    desk.write("in/notes.txt", "slide 4");
    desk.ok("denoise in -o out");
    assert_eq!(
        (desk.layout("out/deep.tif"), desk.layout("out/é 1.PNG")),
        (desk.layout("in/deep.tif"), desk.layout("in/é 1.PNG"))
    );
    let [before, after] = [rgba, desk.load("out/é 1.PNG")].map(|picture| picture.moved(2, 0));
    assert!(before.part(3) == after.part(3) && before.part(0) != after.part(0));
}

#[test]
fn recovery_goes_past_the_generator_s_own_error() {
    let desk = Desk::new();
    let clean = test_digits(12).reshaped(&[12, 784]);
    let error = |flags: &str| {
        desk.ok(&format!("recover in.npy {flags} -o out.npy"));
        stats::mean_squared_error(&desk.load("out.npy").values(), &clean.values())
    };
    for (count, sigma, most) in [(100, 0.0, 0.004), (400, 0.0, 1e-4), (400, 0.3, 0.011)] {
        let matrix = gaussian(&[count, 784], &mut random(0)).mapv(|draw| draw / (count as f32).sqrt());
        let measured = Array::from_fn(&[12, count], |at| {
            stats::dot(&clean.part(at[0]).values(), &matrix.part(at[1]).values()) as f32
        });
        desk.save("in.npy", &with_noise(measured, sigma, &mut random(1)));
        desk.save("A.npy", &matrix);
        let [auto, descent] = ["auto", "descent"].map(|method| error(&format!("--matrix A.npy --method {method}")));
        assert!(auto < most && auto < descent, "m = {count}, σ = {sigma}: {auto} and {descent}");
    }
    // What stands in the gaps must not matter.
    let known = gaussian(clean.shape(), &mut random(2)).mapv(|draw| f32::from(draw > 0.0));
    desk.save("in.npy", &clean.clone().zip(&known, |value, known| if known > 0.0 { value } else { 999.0 }));
    desk.save("known.npy", &known);
    assert!(error("--mask known.npy") < 0.004);
}
