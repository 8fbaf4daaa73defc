//! `denoise` across time and depth.

use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::io::photograph;
use unsmear::simulate::with_noise;

use super::real_noise::{counted, gain};
use super::{Desk, random};

/// Four cells that light up in turn and fade, in photons.
fn cells(frames: usize) -> Array {
    Array::from_fn(&[frames, 40, 48], |at| {
        let cell = |i: usize| {
            let distance =
                (at[1] as f32 - 11.0 - 17.0 * (i / 2) as f32).hypot(at[2] as f32 - 13.0 - 21.0 * (i % 2) as f32);
            (-(distance / 3.5).powi(2)).exp() * (0.7 + 4.0 * 0.88_f32.powi(((at[0] + 23 * i) % 70) as i32))
        };
        0.8 + (0..4).map(cell).sum::<f32>()
    })
}

#[test]
fn transients_keep_their_height() {
    let (desk, clean) = (Desk::new(), cells(300));
    let noisy = counted(&clean, 0);
    // One megabyte holds 68 of these frames.
    for (flags, least, height) in [("", 22.0, 0.85), ("--memory 1", 19.0, 0.75)] {
        let result = desk.denoised(0, &noisy, flags);
        assert!(gain(&noisy, &result, &clean) > least, "{flags}: {}", gain(&noisy, &result, &clean));
        let [found, right] = [&result, &clean].map(|movie| (movie - movie.mean_part()).into_values());
        assert!(stats::dot(&found, &right) > height * stats::dot(&right, &right), "{flags}");
    }
}

#[test]
fn parts_fade_into_each_other() {
    let (desk, still) = (Desk::new(), Array::stack(&vec![cells(1).part(0); 200]));
    let result = desk.denoised(0, &counted(&still, 0), "--memory 1");
    let apart = |from: usize, to: usize| stats::rms(&(result.part(from) - result.part(to)).values());
    let steps: Vec<f32> = (45..56).map(|frame| apart(frame, frame + 1)).collect();
    // The first two parts meet at frame 50, and each has its own error.
    assert!(stats::extremes(&steps).1 < 0.4 * apart(35, 65), "{steps:?}, {}", apart(35, 65));
}

#[test]
fn a_flat_field_stays_flat_and_a_single_flash_stays() {
    let (desk, mut photons) = (Desk::new(), Array::from_elem(vec![100, 64, 64], 0.3));
    let noisy = counted(&photons, 0);
    let result = desk.denoised(3, &noisy, "");
    assert!(stats::deviation(&result.values()) < 0.02 * stats::deviation(&noisy.values()));
    photons.slice_mut(ndarray::s![50, 30..35, 30..35]).fill(15.0);
    desk.save("in.npy", &counted(&photons, 1));
    desk.ok("denoise in.npy -o out.npy");
    let light = |frame| stats::mean(&desk.load("out.npy").window(&[frame, 29, 29], &[1, 7, 7]).values()) * 49.0;
    assert!(light(50) > 0.7 * 375.0 && light(48) < 0.1 * 375.0, "{}, {}", light(50), light(48));
}

#[test]
fn blank_lines_and_missing_frames_come_back_as_they_were_and_darken_nothing() {
    let (desk, clean) = (Desk::new(), cells(80) * 10.0);
    let noisy = counted(&clean, 0) + 50.0;
    let blanked = |at: &[usize]| at[1] == at[0] * 7 % 40;
    let holed = Array::from_fn(clean.shape(), |at| {
        if at[0] == 9 {
            f32::NAN
        } else if blanked(at) {
            0.0
        } else {
            noisy[at]
        }
    });
    let result = desk.denoised(0, &holed, "");
    assert!(result.iter().zip(&holed).all(|(new, old)| new.is_nan() == old.is_nan() && (*new == 0.0) == (*old == 0.0)));
    let errors = (result - 50.0 - clean).zip(&holed, |error, value| if value > 0.0 { error } else { f32::NAN });
    assert!(stats::mean(&errors.values()).abs() < 0.1 && stats::rms(&errors.values()) < 0.8);
}

#[test]
fn a_panning_camera_gains_and_unrelated_pictures_lose_nothing() {
    let (desk, scene) = (Desk::new(), photograph(300).mean_part());
    for (step, least) in [([1, 3], 1.5), ([83, 131], -0.05)] {
        let frames: Vec<Array> = (0..6).map(|i| scene.window(&step.map(|by| 60 + by * i), &[80, 80])).collect();
        let clean = Array::stack(&frames);
        let noisy = with_noise(clean.clone(), 0.1, &mut random(0));
        let alone = Array::stack(&noisy.parts().map(|frame| desk.denoised(0, &frame, "")).collect::<Vec<_>>());
        let gained = gain(&alone, &desk.denoised(0, &noisy, ""), &clean);
        assert!(gained > least, "{step:?}: {gained}");
    }
}

#[test]
fn each_channel_of_a_hyperstack_is_a_movie_of_its_own() {
    let desk = Desk::new();
    let channels = [counted(&cells(40), 0), counted(&(cells(40) * 30.0), 1)];
    let apart = Array::stack(&channels.each_ref().map(|movie| desk.denoised(0, movie, "")));
    assert_eq!(desk.denoised(0, &Array::stack(&channels), "--axes CZYX"), apart);
    assert_eq!(desk.denoised(0, &Array::stack(&channels).moved(0, 1), "--axes TCYX").moved(1, 0), apart);
}

#[test]
fn fixed_hot_pixels_go() {
    let (desk, clean) = (Desk::new(), cells(120) * 5.0);
    let hot = Array::from_fn(&[40, 48], |at| 300.0 * f32::from(at[0] % 13 == 3 && at[1] % 11 == 5));
    let errors = desk.denoised(0, &(counted(&clean, 0) + hot), "") - clean;
    assert!(stats::rms(&errors.values()) < 1.5, "{}", stats::rms(&errors.values()));
}

#[test]
fn a_stack_of_labels_is_left_alone() {
    let labels = Array::from_fn(&[6, 70, 90], |at| ((at[1] + at[2] / 3 + at[0]) / 19 * 7 + at[2] / 23) as f32);
    assert_eq!(Desk::new().denoised(0, &labels, ""), labels);
}
