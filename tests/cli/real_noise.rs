//! `denoise` with no flags, on noise as instruments make it, and on what has none.

use rand::RngExt;
use rand_distr::{Gamma, Poisson};
use unsmear::frames::{Array, ArrayExt, Depth, Layout, stats};
use unsmear::io::photograph;
use unsmear::simulate::{gaussian, with_noise};

use super::denoise::drawing;
use super::{Desk, random};

/// What a photomultiplier makes of these mean numbers of photons: pulses of uneven height.
pub fn counted(photons: &Array, stream: usize) -> Array {
    let mut random = random(stream);
    photons.mapv(|mean| {
        let count = random.sample(Poisson::new(mean).unwrap());
        Gamma::new(2.0 * count, 0.5).map_or(0.0, |pulses| random.sample(pulses))
    })
}

impl Desk {
    /// The result of a run with this exit code.
    #[track_caller]
    pub fn denoised(&self, code: i32, noisy: &Array, flags: &str) -> Array {
        self.save("in.npy", noisy);
        self.exits(code, &format!("denoise in.npy {flags} -o out.npy"));
        self.load_with_gaps("out.npy")
    }
}

/// In decibels.
pub fn gain(noisy: &Array, result: &Array, clean: &Array) -> f32 {
    20.0 * (stats::rms(&(noisy - clean).values()) / stats::rms(&(result - clean).values())).log10()
}

/// Each value of `[height, width, ...]` mixed with its neighbours within this `radius`, at the same variance.
fn smeared(noise: &Array, radius: isize) -> Array {
    let shifts = (-radius..=radius).flat_map(|y| (-radius..=radius).map(move |x| [y, x, 0]));
    shifts.map(|by| noise.window(&by[..noise.ndim()], noise.shape())).reduce(|a, b| a + b).unwrap()
        / (2 * radius + 1) as f32
}

#[test]
fn a_camera_s_grain_is_named_and_removed() {
    let desk = Desk::new();
    let clean =
        Array::stack(&[drawing(200, 260), drawing(200, 260) * 0.8, 0.9 - drawing(200, 260) * 0.7]).moved(0, 2) * 255.0;
    let clean = smeared(&clean, 1) / 3.0;
    let brightness =
        smeared(&gaussian(&[200, 260, 1], &mut random(0)), 1) + gaussian(&[200, 260, 1], &mut random(1)) * 0.4;
    let noisy = smeared(&smeared(&gaussian(clean.shape(), &mut random(2)), 1), 1) * 1.5 + brightness * 5.0 + &clean;
    desk.save_as("in.png", &Layout { depth: Depth::U8, ..Layout::new(noisy.shape()) }, &noisy);
    let said = desk.run("denoise in.png -o out.npy").stdout;
    assert!(said.contains("grain that neighbouring pixels share"), "{said}");
    assert!(gain(&noisy, &desk.load("out.npy"), &clean) > 5.0, "{}", gain(&noisy, &desk.load("out.npy"), &clean));
}

#[test]
fn a_few_photons_give_the_picture_and_a_flat_field_gives_no_structure() {
    let (desk, photons) = (Desk::new(), drawing(200, 260));
    let noisy = counted(&photons, 0);
    assert!(gain(&noisy, &desk.denoised(0, &noisy, ""), &photons) > 17.0);
    let flat = counted(&Array::from_elem(vec![160, 160], 0.6), 1);
    let result = desk.denoised(3, &flat, "");
    assert!(stats::deviation(&result.values()) < 0.05 * stats::deviation(&flat.values()));
    assert!((stats::mean(&result.values()) / stats::mean(&flat.values()) - 1.0).abs() < 0.005);
}

#[test]
fn outliers_do_not_spoil_their_neighbours() {
    let (desk, clean) = (Desk::new(), drawing(150, 200));
    let noisy = with_noise(clean.clone(), 0.02, &mut random(0));
    let draws = gaussian(clean.shape(), &mut random(1));
    let specks = noisy.clone().zip(&draws, |value, draw| if draw.abs() > 2.1 { f32::from(draw > 0.0) } else { value });
    let hot = noisy.clone().zip(&draws, |value, draw| if draw > 3.2 { value + 30.0 * (draw - 3.15) } else { value });
    let [usual, specks, hot] = [&noisy, &specks, &hot].map(|input| gain(&noisy, &desk.denoised(0, input, ""), &clean));
    assert!(hot > usual - 2.0 && specks > 3.0, "{usual}, {specks}, {hot}");
}

#[test]
fn noise_stays_in_its_own_channel_and_its_own_trace() {
    let desk = Desk::new();
    let clean =
        Array::stack(&[drawing(120, 120), drawing(120, 120).moved(1, 0), Array::zeros(vec![120, 120])]).moved(0, 2);
    let noisy = gaussian(clean.shape(), &mut random(0)) * Array::new(&[3], vec![0.2, 0.01, 0.0]) + &clean;
    let errors: Vec<f32> =
        (desk.denoised(0, &noisy, "") - clean).moved(2, 0).parts().map(|own| stats::rms(&own.values())).collect();
    assert!(errors[0] < 0.05 && errors[1] < 0.005 && errors[2] == 0.0, "{errors:?}");

    let waves = Array::from_fn(&[8, 500], |at| (at[1] as f32 / (15.0 + at[0] as f32) + at[0] as f32).sin());
    let scales = Array::from_fn(&[8, 1], |at| [1.0, 300.0, 0.01][at[0] % 3]);
    let noisy = with_noise(waves.clone(), 0.2, &mut random(1)) * &scales;
    for result in [desk.denoised(0, &noisy, ""), desk.denoised(0, &noisy.moved(1, 0), "").moved(1, 0)] {
        assert!((result / &scales - &waves).parts().all(|errors| stats::rms(&errors.values()) < 0.11));
    }
}

#[test]
fn what_has_no_noise_is_left_alone() {
    let desk = Desk::new();
    let field = smeared(&smeared(&gaussian(&[150, 150], &mut random(0)), 1), 2);
    for exact in [field.mapv(|value| f32::from(value > 0.0)), field.mapv(|value| (value / 3.0).floor())] {
        assert_eq!(desk.denoised(0, &exact, ""), exact);
    }
    let clean = photograph(256);
    assert!(stats::rms(&(desk.denoised(0, &clean, "") - &clean).values()) < 0.01);

    let padded = with_noise(drawing(100, 120), 0.1, &mut random(1)).padded(&[130, 120]);
    let result = desk.denoised(0, &padded, "");
    assert!(result.parts_in(&(100..130)) == padded.parts_in(&(100..130)) && result != padded);
}

#[test]
fn what_only_has_a_digit_s_size_gets_the_photo_prior() {
    let desk = Desk::new();
    let blob =
        |at: &[usize], x: usize| (-((at[1] as f32 - 14.0).powi(2) + (at[2] as f32 - x as f32).powi(2)) / 20.0).exp();
    let blobs = Array::from_fn(&[20, 28, 28], |at| blob(at, 8 + at[0] * 7 % 12));
    let wide = Array::from_fn(&[1, 28, 784], |at| blob(at, at[2] / 100 * 100 + 50)).part(0);
    for clean in [blobs, wide] {
        desk.save("in.npy", &with_noise(clean, 0.1, &mut random(0)));
        assert_eq!(desk.ok("denoise in.npy -o out.npy")["inputs"][0]["prior"], "photo");
    }
}

#[test]
fn white_noise_is_taken_from_small_pictures_that_are_all_texture() {
    let lawn = unsmear::io::Input::open(&super::repository().join("data/training/lawn.png")).unwrap();
    let lawn = unsmear::frames::read_all(&lawn).unwrap();
    let gains = (0..9).map(|i| {
        let clean = lawn.window(&[100 + 100 * (i / 3), 100 + 100 * (i % 3)], &[96, 96]);
        let noisy = with_noise(clean.clone(), 12.0, &mut random(i as usize));
        let mut result = Vec::new();
        unsmear::denoise::denoise(&noisy, &mut result, &Default::default(), &Default::default()).unwrap();
        gain(&noisy, &Array::new(&[96, 96], result), &clean)
    });
    let gained = stats::median(gains);
    assert!(gained > 1.0, "{gained} dB");
}

#[test]
fn the_preview_shows_the_input_the_result_and_what_was_removed() {
    let desk = Desk::new();
    desk.save("in.npy", &with_noise(drawing(512, 512), 0.1, &mut random(0)));
    desk.ok("denoise in.npy -o out.npy --preview look.png");
    let look = desk.load("look.png").moved(2, 0).part(0);
    let roughness = |panel: isize| {
        let [here, next] = [0, 1].map(|by| look.window(&[200, 100 + 532 * panel + by], &[200, 200]));
        stats::rms(&(here - next).values())
    };
    assert!(roughness(1) < 0.5 * roughness(0) && roughness(2) > 50.0);
    desk.refuses(2, "denoise in.npy -o out.png --preview out.png", &["--preview"]);
}

#[test]
fn a_few_counts_keep_their_light_in_a_tiff() {
    let desk = Desk::new();
    let noisy = counted(&(drawing(100, 100) - 0.15), 0).round();
    desk.save_as("in.tif", &Layout { depth: Depth::U16, ..Layout::new(noisy.shape()) }, &noisy);
    desk.ok("denoise in.tif -o out.tif");
    assert!((stats::mean(&desk.load("out.tif").values()) / stats::mean(&noisy.values()) - 1.0).abs() < 0.005);
}

#[test]
fn a_scale_bar_far_above_the_picture_does_not_ring() {
    let (desk, clean) = (Desk::new(), drawing(120, 160) * 40.0 + 100.0);
    let mut noisy = with_noise(clean.clone(), 4.0, &mut random(0));
    noisy.slice_mut(ndarray::s![100..106, 20..80]).fill(65535.0);
    let errors = (desk.denoised(0, &noisy, "") - clean)
        .zip(&noisy, |error, value| if value < 65535.0 { error } else { f32::NAN });
    assert!(stats::rms(&errors.values()) < 1.5, "{}", stats::rms(&errors.values()));
}

#[test]
fn a_transient_stays_in_its_own_trace() {
    let desk = Desk::new();
    let clean =
        Array::from_fn(&[12, 900], |at| f32::from(at[0] % 2 == 0) * 0.93_f32.powi(((at[1] + 37 * at[0]) % 200) as i32));
    desk.save("in.npy", &with_noise(clean, 0.15, &mut random(0)));
    assert!(desk.run("denoise in.npy").stdout.contains("12 traces of 900"));
}

#[test]
fn small_print_is_not_taken_for_noise() {
    let (desk, draws) = (Desk::new(), gaussian(&[15, 50, 4], &mut random(0)));
    // Letters of up to four strokes, on lines so close that no block of 8×8 is bare paper.
    let page = Array::from_fn(&[150, 300], |at| {
        let (y, x) = (at[0] % 10, at[1] % 6);
        let strokes = [x == 0, x == 3, y == 0, y == 5];
        let inked = (0..4).any(|i| strokes[i] && draws[[at[0] / 10, at[1] / 6, i]] > -0.3);
        if inked && y < 6 && x < 4 { 0.15 } else { 0.8 }
    });
    for clean in [smeared(&page, 1) / 6.0 + &page / 2.0, 1.0 - &page, page] {
        let noisy = with_noise(clean.clone(), 0.04, &mut random(1));
        assert!(gain(&noisy, &desk.denoised(0, &noisy, ""), &clean) > 0.5);
    }
}

#[test]
fn sharp_stars_keep_their_light_and_a_quiet_sky() {
    let (desk, mut random) = (Desk::new(), random(0));
    let stars: Vec<[f32; 3]> = (0..60)
        .map(|i| [random.random_range(0..200), random.random_range(0..200), i])
        .map(|star| star.map(|value| value as f32))
        .collect();
    let clean = Array::from_fn(&[200, 200], |at| {
        let light = |&[y, x, rank]: &[f32; 3]| {
            60.0 * 1.12_f32.powf(rank) * (-2.0 * ((at[0] as f32 - y).powi(2) + (at[1] as f32 - x).powi(2))).exp()
        };
        10.0 + stars.iter().map(light).sum::<f32>()
    });
    let noisy = clean.mapv(|mean| random.sample(Poisson::new(mean).unwrap()));
    assert!(gain(&noisy, &desk.denoised(0, &noisy, ""), &clean) > 1.0);
}
