use rand::seq::SliceRandom;
use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::io::photograph;
use unsmear::simulate::{self, Recording, gaussian, inverse_filter_score, psnr, with_noise};

use super::{Desk, number, random};

#[test]
fn the_built_in_photograph_comes_back_exact_upright_and_in_its_own_units() {
    let desk = Desk::new();
    let report = desk.ok("deconvolve --format npy");
    assert_eq!((&report["kind"], &report["verdict"]), (&"periodic".into(), &"recovered".into()));
    assert!(number(&report["truth"]["psnr"]) > 100.0, "{}", report["truth"]);
    assert!(psnr(&desk.load("deconvolved/common.npy").values(), &photograph(128).moved(0, 2).values(), 1.0) > 35.0);
    assert!(desk.likeness("deconvolved/preview.png", &photograph(128).mean_part()) > 0.98);
}

#[test]
fn every_method_recovers_filters_of_awkward_sizes_and_explains_the_frames() {
    let desk = Desk::new();
    for (method, shape) in
        [("auto", "53"), ("auto", "4x5x3"), ("mgd", "61"), ("mgd", "7x9"), ("l4", "31"), ("mgd --start frame", "40")]
    {
        desk.ok(&format!("simulate periodic --shape {shape} --count 301 --theta 0.2 --format tiff -o made"));
        desk.ok(&format!("deconvolve made/frames.tif --method {method} --format npy -o out"));
        let common = desk.load("out/common.npy");
        assert!(
            inverse_filter_score(&common, &desk.load("made/common.tif").reshaped(common.shape())) > 0.99,
            "{method} {shape}"
        );
        let again = Recording::circular(Array::stack(&[common]), desk.load("out/sparse.npy"));
        assert!(
            stats::cosine(&again.frames.values(), &desk.load("made/frames.tif").values()) > 0.99999,
            "{method} {shape}"
        );
    }
}

#[test]
fn a_picture_is_found_from_too_few_frames_for_a_single_frame_to_start_from() {
    let desk = Desk::new();
    let recording = simulate::periodic(Array::stack(&[photograph(128).mean_part()]), 170, 0.1, &mut random(0));
    desk.save("frames.npy", &recording.frames);
    desk.save("truth.npy", &recording.common.part(0));
    desk.exits(3, "deconvolve frames.npy --method l4 --start frame --restarts 1 --iterations 20");
    assert!(number(&desk.ok("deconvolve frames.npy --truth truth.npy")["truth"]["psnr"]) > 100.0);
}

#[test]
fn a_filter_that_nearly_vanishes_at_some_frequencies_is_recovered() {
    let desk = Desk::new();
    // Two taps that nearly cancel at every 32nd frequency, and a random filter after them.
    let notches = Array::from_fn(&[1, 256], |at| f32::from(at[1] == 0) + 0.9999 * f32::from(at[1] == 8));
    let filter =
        Recording::circular(notches, simulate::random_filter(&[256], 4.0, &mut random(0)).reshaped(&[1, 256])).frames;
    desk.save("truth.npy", &filter.part(0));
    for (noise, least) in [(0.0, 100.0), (0.003, 60.0)] {
        desk.save(
            "frames.npy",
            &simulate::periodic(filter.clone(), 200, 0.1, &mut random(1)).noisy(noise, &mut random(2)).frames,
        );
        let psnr = number(&desk.ok("deconvolve frames.npy --truth truth.npy")["truth"]["psnr"]);
        assert!(psnr > least, "{psnr} dB at noise {noise}");
    }
}

#[test]
fn a_faint_echo_does_not_stay_in_the_filter() {
    let desk = Desk::new();
    desk.save("truth.npy", &photograph(64).mean_part());
    for seed in 0..12 {
        desk.ok(&format!("simulate periodic --picture truth.npy --count 100 --seed {seed} -o made"));
        let psnr = number(&desk.ok("deconvolve made/frames.npy --truth truth.npy")["truth"]["psnr"]);
        assert!(psnr > 100.0, "{psnr} dB with seed {seed}");
    }
}

#[test]
fn the_paper_s_method_recovers_a_large_picture_from_one_random_start() {
    let desk = Desk::new();
    desk.save("truth.npy", &photograph(64).mean_part());
    desk.ok("simulate periodic --picture truth.npy --count 400 -o made");
    let report = desk.ok("deconvolve made/frames.npy --method mgd --restarts 1 --truth truth.npy");
    assert!(number(&report["truth"]["psnr"]) > 60.0, "{}", report["truth"]);
}

#[test]
fn the_plain_loss_gives_the_same_descent_as_the_fused_one() {
    let desk = Desk::new();
    desk.ok("simulate periodic --shape 12x10 -o made");
    let [fused, plain] = ["", "--plain"].map(|flag| {
        let run = desk.run(&format!("deconvolve made/frames.npy --method mgd --restarts 1 --fixed-step --step 0.01 --iterations 30 --json {flag}"));
        serde_json::from_value::<Vec<f32>>(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["loss"].take()).unwrap()
    });
    assert!(fused[30] < 0.99 * fused[0] && fused != plain, "{fused:?}");
    assert!(fused.iter().zip(&plain).all(|(fused, plain)| (fused / plain - 1.0).abs() < 1e-4), "{fused:?} {plain:?}");
}

#[test]
fn a_file_as_the_output_gets_the_main_result_alone() {
    let desk = Desk::new();
    for (made, main) in
        [("burst --shape 100 --count 4", "common"), ("pulses --shape 500 --count 20 --noise 0.05", "sparse")]
    {
        desk.ok(&format!("simulate {made} -o made"));
        desk.ok("deconvolve made/frames.npy -o folder");
        assert_eq!(desk.ok("deconvolve made/frames.npy -o alone.NPY")["written"], serde_json::json!(["alone.NPY"]));
        assert_eq!(desk.load("alone.NPY"), desk.load(&format!("folder/{main}.npy")));
    }
}

#[test]
fn fixed_steps_all_run() {
    let desk = Desk::new();
    desk.ok("simulate periodic --shape 16 -o made");
    let run = desk
        .run("deconvolve made/frames.npy --method mgd --fixed-step --step 0.001 --iterations 321 --restarts 1 --json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["iterations"], 321);
}

#[test]
fn shift_scale_offset_and_order_of_the_frames_do_not_matter() {
    let desk = Desk::new();
    for (kind, flags) in [
        ("periodic", "--shape 12x10"),
        ("pulses", "--shape 500 --count 20 --noise 0.05"),
        ("burst", "--shape 100 --count 5 --noise 0.01"),
    ] {
        desk.ok(&format!("simulate {kind} {flags} -o made"));
        let frames = desk.load("made/frames.npy");
        let mut parts: Vec<Array> = frames.parts().collect();
        parts[1..].shuffle(&mut random(0));
        let rolled = if kind == "periodic" { frames.window(&[0, 3, 7], frames.shape()) } else { frames.clone() };
        let offset = if kind == "burst" { 0.0 } else { 20.0 };
        for changed in [
            Array::stack(&parts),
            rolled.mapv(|value| value * 1e12),
            frames.clone().mapv(|value| (value + offset) * 1e-12),
        ] {
            desk.save("changed.npy", &changed);
            let report = desk.ok("deconvolve changed.npy --truth made/common.npy");
            assert_eq!(report["kind"], kind);
            assert!(number(&report["truth"]["cosine"]) > 0.997, "{kind}: {}", report["truth"]);
        }
    }
}

#[test]
fn memory_and_threads_do_not_change_the_result() {
    let desk = Desk::new();
    for (kind, flags) in
        [("periodic", "--shape 48x48 --count 600"), ("pulses", "--shape 40x40"), ("burst", "--shape 100 --count 5")]
    {
        desk.ok(&format!("simulate {kind} {flags} --noise 0.01 -o made"));
        let [plenty, none] = ["--threads 3", "--threads 1 --memory 0"].map(|flags| {
            desk.ok(&format!("deconvolve made/frames.npy {flags} -o out"));
            [desk.load("out/common.npy").values(), desk.load("out/sparse.npy").values()].concat()
        });
        assert!(psnr(&plenty, &none, 1.0) > 100.0, "{kind}: {} dB", psnr(&plenty, &none, 1.0));
    }
}

#[test]
fn hopeless_frames_get_exit_3_and_a_reason() {
    let desk = Desk::new();
    let filter = Array::stack(&[simulate::random_filter(&[100], 8.0, &mut random(0))]);
    let repeated = |frames: Array, count| Array::stack(&vec![frames.part(0); count]);
    let stars = simulate::pulses(&simulate::pulse_shape(2, &mut random(1)), &[48, 48], 1, 0.01, &mut random(1)).frames;
    let hot = simulate::bernoulli_gaussian(&[40, 32, 32], 0.01, &mut random(2)).mapv(|value| 500.0 * value.abs());
    let through_focus = Array::from_fn(&[30, 48, 48], |at| {
        let variance = 1.44 + ((at[0] as f32 - 15.0) / 5.0).powi(2);
        let star = |[y, x]: [usize; 2]| {
            (-((at[1].abs_diff(y).pow(2) + at[2].abs_diff(x).pow(2)) as f32) / 2.0 / variance).exp()
        };
        [[10, 12], [30, 15], [20, 36], [38, 33]].map(star).iter().sum::<f32>() / variance
    });
    let faint = simulate::pulses(&simulate::pulse_shape(2, &mut random(1)), &[40, 40], 30, 0.001, &mut random(10));
    for (name, frames) in [
        ("white noise", gaussian(&[50, 32, 32], &mut random(3))),
        ("dense inputs", simulate::periodic(filter.clone(), 100, 1.0, &mut random(4)).frames),
        ("too few frames", simulate::periodic(filter.clone(), 2, 0.5, &mut random(5)).frames),
        ("identical frames", repeated(simulate::periodic(filter, 1, 0.1, &mut random(6)).frames, 50)),
        ("identical photographs", repeated(Array::stack(&[photograph(96).mean_part()]), 6)),
        ("a star field", with_noise(repeated(stars, 40), 1e-3, &mut random(7))),
        ("a z-stack", with_noise(through_focus, 2e-3, &mut random(9))),
        ("faint spots", faint.noisy(12.0, &mut random(11)).frames),
        ("hot pixels", with_noise(hot, 1.0, &mut random(8))),
    ] {
        desk.save("frames.npy", &frames);
        let run = desk.run("deconvolve frames.npy -o out");
        assert!(run.code == 3 && run.stderr.contains("; "), "{name}: {}{}", run.stdout, run.stderr);
        assert!(
            desk.load("out/common.npy").values().iter().all(|value| value.is_finite())
                && desk.text("out/report.json").contains("reason")
        );
    }
}
