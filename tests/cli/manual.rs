//! Runs every command in the README and the guides.

use unsmear::frames::{Array, ArrayExt, Depth, Layout};
use unsmear::simulate::{gaussian, with_noise};

use super::{Desk, random, repository, volumes};

/// Small stand-ins for the files that the manual supposes its reader to have.
fn furnish(desk: &Desk) {
    let picture = with_noise(unsmear::io::photograph(64).moved(0, 2).mapv(|value| 255.0 * value), 10.0, &mut random(0));
    for name in ["noisy.jpg", "scans/1.png", "scans/2.png"] {
        desk.save_as(name, &Layout { depth: Depth::U8, ..Layout::new(picture.shape()) }, &picture);
    }
    let spectra = Array::from_fn(&[60, 40], |at| (at[1] as f32 / 5.0 + at[0] as f32).sin());
    desk.save("spectra.npy", &spectra);
    desk.save("noisy-spectra.npy", &with_noise(spectra, 0.2, &mut random(1)));
    let (digits, matrix) = (unsmear::io::mnist::test_digits(4), gaussian(&[100, 784], &mut random(2)));
    desk.save(
        "measured.npy",
        &Array::from_fn(&[4, 100], |at| {
            unsmear::frames::stats::dot(&digits.part(at[0]).values(), &matrix.part(at[1]).values()) as f32
        }),
    );
    desk.save("A.npy", &matrix);
    desk.save("known.npy", &gaussian(&[28, 28], &mut random(3)).mapv(|draw| f32::from(draw > 0.0)));
    desk.save("holed.npy", &digits);
    desk.save("digits.npy", &with_noise(digits, 0.3, &mut random(4)));
    let shaken =
        unsmear::simulate::burst(&unsmear::io::photograph(80), 1, 11, &mut random(5)).noisy(0.02, &mut random(6));
    desk.save("blurred.png", &shaken.frames.part(0));
    let psf = volumes::psf(520.0, 1.0, [8, 24, 24]);
    for (name, stack) in [("stack.tif", volumes::recording(&psf, [8, 24, 24], 3000.0, 0).0), ("beads.tif", psf)] {
        desk.save_as(name, &volumes::layout(&stack, "ZYX", 1.0), &stack);
    }
    desk.save("kernel.npy", &shaken.sparse.part(0));
    for (flags, made, name) in [
        ("burst --shape 100 --count 4 --format png", "frames", "shaken"),
        ("pulses --noise 0.1 --format tiff", "frames.tif", "movie.tif"),
        ("pulses --shape 900 --count 6 --noise 0.1 --format csv", "frames.csv", "traces.csv"),
    ] {
        desk.ok(&format!("simulate {flags} -o stand-in"));
        std::fs::rename(desk.path("stand-in").join(made), desk.path(name)).unwrap();
    }
}

#[test]
fn every_command_in_the_manual_runs() {
    let desk = Desk::new();
    furnish(&desk);
    let pages = repository()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    let mut ran = 0;
    for page in pages.chain([repository().join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for line in text.split("```sh").skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
            let Some(command) = line.strip_prefix("unsmear ").or(line.strip_prefix("cargo run --release -- ")) else {
                continue;
            };
            let command = command.split(['#', '>']).next().unwrap();
            // Long jobs are cut down; other tests run them for what they find.
            let command = match command.split(' ').next() {
                Some("train") if command.contains("refiner") => format!("{command} --epochs 1 --batch 1"),
                Some("train") => format!("{command} --epochs 1"),
                Some("reproduce") => format!("{command} latent-landscape"),
                _ => command.to_owned(),
            };
            let run = super::Run::of(
                desk.command(&command).args(command.starts_with("train -").then(|| repository().join("data"))),
            );
            assert_eq!(run.code, 0, "{}: {command}\n{}", page.display(), run.stderr);
            ran += 1;
        }
    }
    assert!(ran >= 20, "only {ran} commands were found");
}
