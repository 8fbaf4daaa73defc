//! Runs that would end well and leave a wrong impression.

use unsmear::frames::{Array, ArrayExt};

use super::{Desk, random};

fn names(desk: &Desk, folder: &str) -> Vec<String> {
    let entries = desk.path(folder).read_dir().unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_second_run_takes_the_first_one_s_results_away_and_nothing_else() {
    let desk = Desk::new();
    desk.ok("simulate pulses --shape 32x32 --count 60 --noise 0.05 --format tiff -o movie");
    desk.ok("simulate periodic --shape 16 --count 100 -o filter");
    desk.run("deconvolve movie/frames.tif -o out");
    assert!(
        ["events.csv", "events.png", "sparse.tif"].iter().all(|name| names(&desk, "out").contains(&name.to_string()))
    );
    desk.write("out/psf.tif", "mine");
    desk.write("out/events.csv", "corrected");
    assert!(desk.run("deconvolve filter/frames.npy -o out").stdout.contains("events.csv is from an earlier run"));
    assert_eq!(
        names(&desk, "out"),
        ["common.npy", "events.csv", "preview.png", "psf.tif", "report.json", "sparse.npy"]
    );

    // A report names files in its own folder alone, and an input is never taken away.
    desk.write("out/report.json", r#"{"files": {"../kept.txt": 4, "psf.tif": 4}}"#);
    desk.write("kept.txt", "mine");
    desk.ok("deconvolve filter/frames.npy -o out");
    desk.run("deconvolve filter/frames.npy --psf out/common.npy -o out");
    assert_eq!(
        names(&desk, "out"),
        ["common.npy", "events.csv", "preview.png", "psf.npy", "report.json", "restored.npy"]
    );
    assert_eq!(desk.text("kept.txt"), "mine");
}

#[test]
fn fewer_frames_are_not_simulated_among_more() {
    let desk = Desk::new();
    desk.ok("simulate burst --shape 80 --count 3 --format png");
    desk.refuses(1, "simulate burst --shape 80 --count 2 --format png", &["3.png"]);
}

#[test]
fn what_a_folder_s_run_skips_is_named() {
    let desk = Desk::new();
    desk.save("in/a.png", &Array::zeros(vec![8, 8]));
    desk.write("in/b.bmp", "BM");
    desk.write("in/.hidden", "x");
    assert_eq!(desk.ok("denoise in -o out")["skipped"], serde_json::json!(["in/b.bmp"]));
    for command in ["denoise in -o out", "deconvolve in -o sharp", "deconvolve in --psf out/a.png -o sharp"] {
        desk.save("in/a.png", &unsmear::io::photograph(96).part(1));
        desk.save("out/a.png", &Array::ones(vec![3, 3]));
        assert!(desk.run(command).stdout.contains("skipped in/b.bmp"), "{command}");
    }
}

#[test]
fn two_outputs_are_never_one_file() {
    let desk = Desk::new();
    desk.save("a.npy", &Array::ones(vec![2, 28, 28]));
    for command in [
        "denoise a.npy --prior digits -o out.npy --latents ./out.npy",
        "denoise a.npy -o out.png --preview made/../out.png",
        "recover a.npy --mask a.npy -o out.npy --latents out.npy",
    ] {
        desk.refuses(2, command, &["two outputs"]);
    }
}

#[test]
fn a_sample_with_nothing_measured_is_not_trusted() {
    let desk = Desk::new();
    desk.ok("denoise -o digits.npy");
    let digits = desk.load("digits.npy").parts_in(&(0..20));
    desk.save("digits.npy", &digits);
    let mut known = Array::from_fn(digits.shape(), |at| (at[1] % 4).min(1) as f32);
    desk.save("known.npy", &known);
    desk.ok("recover digits.npy --mask known.npy");
    known.values_mut()[..784].fill(0.0);
    desk.save("known.npy", &known);
    desk.refuses(3, "recover digits.npy --mask known.npy", &["1 of 20 samples"]);

    // A hundred rows that are all alike measure one thing.
    let row = unsmear::simulate::with_noise(Array::zeros(vec![784]), 1.0, &mut random(0));
    desk.save("alike.npy", &Array::stack(&vec![row; 100]));
    desk.save("measured.npy", &Array::ones(vec![2, 100]));
    desk.refuses(3, "recover measured.npy --matrix alike.npy", &["2 of 2 samples"]);
}

/// The limit on memory is one that the work would break.
#[cfg(target_os = "linux")]
#[test]
fn what_is_too_large_is_refused_before_it_takes_memory() {
    let desk = Desk::new();
    desk.save("measured.npy", &Array::ones(vec![2, 100]));
    desk.write("huge.npy", super::files::npy("<f4", "False", "2000000, 784", &[]));
    std::fs::File::options().write(true).open(desk.path("huge.npy")).unwrap().set_len(7 << 30).unwrap();
    for (code, arguments, cause) in [
        (1, "recover measured.npy --matrix huge.npy", "matrix"),
        (2, "simulate burst --shape 5000 --count 20", "limit"),
    ] {
        let script = format!("ulimit -d 1500000; exec \"$0\" {arguments}");
        let mut command = std::process::Command::new("sh");
        let run =
            super::Run::of(command.args(["-c", &script, env!("CARGO_BIN_EXE_unsmear")]).current_dir(desk.path("")));
        assert!(run.code == code && run.stderr.contains(cause), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn a_folder_s_run_that_stops_says_what_it_has_written() {
    let desk = Desk::new();
    let picture = unsmear::io::photograph(64).part(1);
    desk.save("in/a.npy", &picture);
    desk.save("in/b.npy", &(&picture * f32::INFINITY));
    desk.save("in/c.npy", &picture);
    desk.refuses(1, "denoise in -o out", &["b.npy", "before it (1) have their results in out"]);
    assert_eq!(names(&desk, "out"), ["a.npy"]);
}

#[test]
fn a_sliver_of_a_photograph_is_not_taken_for_molecules() {
    let desk = Desk::new();
    for height in [3, 9, 13] {
        desk.save("in.npy", &unsmear::io::photograph(96).moved(0, 2).window(&[40, 0, 0], &[height, 71, 3]));
        desk.refuses(1, "deconvolve in.npy --axes YXS -o out", &["in.npy", "at least 32×32"]);
    }
}
