//! Photographs as a hand takes them.

use rand::RngExt;
use serde_json::Value;
use unsmear::frames::{Array, ArrayExt, Depth, Layout, stats};
use unsmear::io::photograph;
use unsmear::simulate::{self, Recording, Score, psnr, with_noise};

use super::{Desk, number, random};

/// Saves a picture `[3, height, width]` of values in 0..1, with noise.
fn save(desk: &Desk, name: &str, picture: &Array, noise: f32, stream: usize) {
    let stored = with_noise(picture.clone().moved(0, 2), noise, &mut random(stream)) * 255.0;
    desk.save_as(name, &Layout { depth: Depth::U8, ..Layout::new(stored.shape()) }, &stored);
}

/// The summary and the picture, from these frames as files.
fn sharpened(desk: &Desk, frames: &[Array], noise: f32) -> (Value, Array) {
    frames.iter().enumerate().for_each(|(i, frame)| save(desk, &format!("shots/{i}.png"), frame, noise, i));
    let report = desk.ok("deconvolve shots -o out");
    assert_eq!(report["kind"], "burst");
    (report, desk.load("out/common.png").moved(2, 0) / 255.0)
}

fn frames(recording: &Recording) -> Vec<Array> {
    recording.frames.parts().map(|frame| frame.moved(2, 0)).collect()
}

/// In dB over the best of the frames.
fn gain(result: &Array, frames: &[Array], sharp: &Array) -> f32 {
    let score = |picture: &Array| Score::new(picture, sharp, false).unwrap().psnr;
    score(result) - frames.iter().map(score).fold(0.0, f32::max)
}

#[test]
fn a_burst_survives_drift_exposure_gamma_and_a_stranger() {
    let desk = Desk::new();
    let recording = simulate::burst(&photograph(280).mapv(|value| value.powf(2.2)), 5, 17, &mut random(0));
    let stored = |light: &Array, [top, left]: [isize; 2], gain: f32| {
        light.window(&[0, top, left], &[3, 220, 220]).mapv(|light| (light * gain).max(0.0).powf(1.0 / 2.2))
    };
    let places = [([20, 20], 1.0), ([2, 31], 0.9), ([38, 5], 1.0), ([11, 12], 0.95), ([25, 40], 0.85)];
    let mut shots: Vec<Array> =
        frames(&recording).iter().zip(places).map(|(frame, (corner, gain))| stored(frame, corner, gain)).collect();
    shots.insert(
        2,
        shots[0].clone().moved(2, 1).resampled(&[3, 220, 220], |axis, i| if axis == 1 { 219 - i } else { i }),
    );
    let (report, result) = sharpened(&desk, &shots, 0.004);
    let details = &report["details"];
    assert_eq!((&details["srgb"], &details["frames"][2]["left_out"]), (&true.into(), &true.into()));
    assert!((number(&details["frames"][5]["gain"]) - 0.85).abs() < 0.03, "{details}");
    let sharp = stored(&recording.common, [20, 20], 1.0);
    assert!(gain(&result, &shots[..1], &sharp) > 6.0, "{} dB", gain(&result, &shots[..1], &sharp));
    assert!(stats::cosine(&result.values(), &sharp.values()) > 0.995, "it is not in the first frame's place");
    assert!(desk.run("deconvolve shots -o out").stdout.contains("left out shots/2.png"));
}

/// The `scene` as it is seen after a shift and a roll, without its margin.
fn viewed(scene: &Array, [down, across, angle]: [f32; 3], margin: usize) -> Array {
    let (side, values) = (scene.shape()[1], scene.values());
    Array::from_fn(&[3, side - 2 * margin, side - 2 * margin], |at| {
        let [y, x] = [at[1], at[2]].map(|i| (i + margin) as f32);
        let [y, x] = [y + down + angle * (x - side as f32 / 2.0), x + across - angle * (y - side as f32 / 2.0)];
        let along = |row: usize| {
            let pair = &values[(at[0] * side + row) * side + x as usize..];
            pair[0] + x.fract() * (pair[1] - pair[0])
        };
        along(y as usize) + y.fract() * (along(y as usize + 1) - along(y as usize))
    })
}

#[test]
fn a_camera_that_rolls_gives_each_corner_its_own_blur() {
    let (desk, scene, mut random) = (Desk::new(), photograph(460), random(0));
    let shot = |_| {
        let [speed, bend] = [(); 2].map(|()| [5.0, 5.0, 0.02].map(|most| most * random.random_range(-1.0..1.0_f32)));
        let moment = |i: i32| {
            let t = i as f32 / 12.0;
            viewed(&scene, [0, 1, 2].map(|axis| speed[axis] * t + bend[axis] * (t * t - 0.36)), 20)
        };
        Array::stack(&(-12..=12).map(moment).collect::<Vec<_>>()).mean_part()
    };
    let shots: Vec<Array> = (0..6).map(shot).collect();
    let (result, sharp) = (sharpened(&desk, &shots, 0.006).1, viewed(&scene, [0.0; 3], 20));
    for corner in [[0, 0, 0], [0, 0, 210], [0, 210, 0], [0, 210, 210]] {
        let part = |whole: &Array| whole.window(&corner, &[3, 210, 210]);
        let gain = gain(&part(&result), &shots.iter().map(part).collect::<Vec<_>>(), &part(&sharp));
        assert!(gain > 4.0, "{gain} dB at {corner:?}");
    }
}

#[test]
fn lamps_come_back_as_points_with_no_dark_rings() {
    let lamps = [[50, 60], [70, 190], [150, 110], [200, 200]];
    let near = |at: &[usize], radius: usize| {
        lamps.iter().any(|lamp| (0..2).all(|axis| at[axis + 1].abs_diff(lamp[axis]) <= radius))
    };
    let dim = photograph(260) * 0.4 + 0.1;
    let scene = Array::from_fn(dim.shape(), |at| if near(at, 1) { 20.0 } else { dim[at] });
    let shots = frames(&simulate::burst(&scene, 6, 21, &mut random(0)));
    let result = sharpened(&Desk::new(), &shots, 0.005).1;
    let bright = |picture: &Array| picture.iter().filter(|&&value| value > 0.9).count();
    assert!(2 * bright(&result) < shots.iter().map(bright).min().unwrap(), "{} are bright", bright(&result));
    assert!(lamps.iter().all(|&[y, x]| result[[1, y - 10, x - 10]] > 0.9));
    let darkened = Array::from_fn(result.shape(), |at| {
        let own = [at[0], at[1] + 10, at[2] + 10];
        f32::from(near(&own, 15) && result[at] < dim[own] - 0.15)
    });
    assert!(darkened.sum() < 20.0, "{} are dark", darkened.sum());
}

#[test]
fn a_passer_by_stands_where_the_first_frame_has_it() {
    let scene = photograph(260) * 0.6;
    let moment = |i: usize| {
        let inside = |at: &[usize]| (120..140).contains(&at[1]) && (30 + 35 * i..50 + 35 * i).contains(&at[2]);
        simulate::burst(
            &Array::from_fn(scene.shape(), |at| if inside(at) { 0.95 } else { scene[at] }),
            1,
            13,
            &mut random(i),
        )
    };
    let shots: Vec<Array> = (0..6).map(|i| frames(&moment(i)).remove(0)).collect();
    let error = (sharpened(&Desk::new(), &shots, 0.005).1 - moment(0).common).abs();
    let [own, trail] = [(28, 12), (55, 170)]
        .map(|(left, width)| stats::mean(&error.window(&[0, 118, left], &[3, 12, width]).values()));
    assert!(own < 0.05 && trail < 0.02, "{own}, {trail}");
}

#[test]
fn frames_with_no_shake_are_merged_for_their_noise() {
    // Its white parts are near enough to white that noise clips them.
    let scene = photograph(200) * 0.8 + 0.15;
    let (report, result) = sharpened(&Desk::new(), &vec![scene.clone(); 8], 0.05);
    assert!(report["reason"].as_str().unwrap().contains("merged for their noise"), "{report}");
    // One frame has 26 dB, and their mean 35.
    assert!(psnr(&result.values(), &scene.values(), 1.0) > 35.5);
}

#[test]
fn one_photograph_is_sharpened_and_a_sharp_one_is_left_alone() {
    let desk = Desk::new();
    let recording = simulate::burst(&photograph(300), 1, 21, &mut random(1));
    save(&desk, "shaken.png", &frames(&recording)[0], 0.005, 0);
    desk.ok("deconvolve shaken.png -o sharp.png");
    let gain = gain(&(desk.load("sharp.png").moved(2, 0) / 255.0), &frames(&recording), &recording.common);
    assert!(gain > 5.0, "{gain} dB");

    let camera = |light: &Array| light.mapv(|light| light.max(0.0).powf(1.0 / 2.2));
    let in_light =
        simulate::burst(&photograph(300).mapv(|value| (0.2 + 0.75 * value).powf(2.2)), 1, 21, &mut random(1));
    save(&desk, "shaken.jpg", &camera(&frames(&in_light)[0]), 0.005, 0);
    assert_eq!(desk.ok("deconvolve shaken.jpg -o sharp.png")["details"]["srgb"], true);
    let score =
        |name: &str| Score::new(&(desk.load(name).moved(2, 0) / 255.0), &camera(&in_light.common), false).unwrap().psnr;
    assert!(score("sharp.png") > score("shaken.jpg") + 4.0, "{} dB from {}", score("sharp.png"), score("shaken.jpg"));

    save(&desk, "sharp.png", &photograph(400), 0.005, 0);
    assert!(desk.run("deconvolve sharp.png -o same.png").stdout.contains("no blur to remove"));
    assert_eq!(desk.load("same.png"), desk.load("sharp.png"));
}

#[test]
fn a_frame_of_another_size_or_a_damaged_one_is_named() {
    let desk = Desk::new();
    (0..2).for_each(|i| save(&desk, &format!("shots/{i}.png"), &photograph(64), 0.01, i));
    save(&desk, "shots/odd.png", &photograph(60), 0.01, 2);
    desk.refuses(1, "deconvolve shots", &["odd.png", "60×60"]);
    desk.write("shots/odd.png", &desk.bytes("shots/0.png")[..3000]);
    desk.refuses(1, "deconvolve shots", &["odd.png"]);
    save(&desk, "whole.jpg", &photograph(64), 0.01, 0);
    desk.write("cut.jpg", &desk.bytes("whole.jpg")[..desk.bytes("whole.jpg").len() - 200]);
    desk.refuses(1, "deconvolve whole.jpg cut.jpg", &["cut.jpg", "cut short"]);
}
