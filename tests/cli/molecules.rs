use rand::RngExt;
use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::simulate::{self, Score, Spot, photon_counts, spots, with_noise};

use super::{Desk, number, random};

const SIDE: usize = 48;

/// The rows of a folder's `events.csv`.
fn table(desk: &Desk, folder: &str) -> Vec<Vec<f32>> {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    desk.text(&format!("{folder}/events.csv")).lines().skip(1).map(row).collect()
}

/// So many molecules in each of so many frames, anywhere but at the border.
fn scattered(frames: usize, count: usize, photons: f32) -> Vec<Spot> {
    let mut random = random(0);
    let spot = |i: usize| Spot {
        frame: i / count,
        place: [(); 2].map(|()| random.random_range(3.0..44.0)),
        photons,
        widths: [1.3; 2],
    };
    (0..frames * count).map(spot).collect()
}

/// What a camera of gain 2 and offset 100 records of them, on this `background`.
fn movie(molecules: &[Spot], background: impl Fn(&[usize]) -> f32) -> Array {
    let light = spots(molecules, [molecules[molecules.len() - 1].frame + 1, SIDE, SIDE]);
    photon_counts(&(Array::from_fn(light.shape(), background) + light), 0.0, &mut random(1)) * 2.0 + 100.0
}

/// Each event's distance from the nearest molecule of its frame, in pixels.
fn errors(events: &[Vec<f32>], molecules: &[Spot]) -> Vec<f32> {
    let error = |event: &Vec<f32>| {
        let own = molecules.iter().filter(|spot| spot.frame + 1 == event[1] as usize);
        own.map(|spot| (event[3] - 0.5 - spot.place[0]).hypot(event[2] - 0.5 - spot.place[1]))
            .fold(f32::INFINITY, f32::min)
    };
    events.iter().map(error).collect()
}

#[test]
fn molecules_are_placed_at_the_bound_counted_in_photons_and_know_their_error() {
    let (desk, molecules) = (Desk::new(), scattered(400, 2, 300.0));
    desk.save("movie.npy", &movie(&molecules, |_| 10.0));
    assert!(desk.ok("deconvolve movie.npy -o out")["drift"].is_null() && !desk.path("out/drift.png").exists());
    let events = table(&desk, "out");
    let column = |events: &[Vec<f32>], i: usize| stats::median(events.iter().map(|event| event[i]));
    // The median distance is 1.177 deviations along one axis, and Cramér and Rao's bound on that is 0.13 pixels.
    let error = stats::median(errors(&events, &molecules)) / 1.177;
    assert!(events.len().abs_diff(800) < 16 && error < 1.08 * 0.13, "{} at {error}", events.len());
    for (i, truth, tolerance) in [(4, 300.0, 0.12), (5, 1.3, 0.03), (6, 10.0, 0.25), (7, error, 0.1)] {
        assert!((column(&events, i) / truth - 1.0).abs() < tolerance, "column {i} has {}", column(&events, i));
    }
    desk.ok("deconvolve movie.npy --gain 2 --offset 100 -o out");
    assert!(
        (column(&table(&desk, "out"), 4) - 300.0).abs() < 9.0 && (column(&table(&desk, "out"), 6) - 10.0).abs() < 0.3
    );
}

#[test]
fn backgrounds_padding_blank_lines_and_hot_pixels_make_no_molecules() {
    let desk = Desk::new();
    let cell = |at: &[usize]| 55.0 + 50.0 * ((14.0 - (at[1] as f32 - 24.0).hypot(at[2] as f32 - 24.0)) / 2.5).tanh();
    let speckled = |at: &[usize]| {
        5.0 + 40.0 * (1.0 + (at[1] as f32 * 0.7).sin() * (at[2] as f32 * 0.9).sin()) * (-(at[0] as f32) / 25.0).exp()
    };
    let [many, two] = [scattered(60, 4, 1500.0), scattered(2, 14, 1500.0)];
    let damaged = |value: f32, is_hit: fn(&[usize]) -> bool| {
        let plain = movie(&many, |_| 10.0);
        Array::from_fn(plain.shape(), |at| if is_hit(at) { value } else { plain[at] })
    };
    for (name, molecules, frames) in [
        ("a bright cell", &many, movie(&many, cell)),
        ("two frames", &two, movie(&two, |_| 10.0)),
        ("bleaching", &many, movie(&many, speckled)),
        ("padding", &many, movie(&many, |_| 10.0).padded(&[60, 70, 64])),
        ("blank lines", &many, damaged(0.0, |at| at[1] < at[0] % 4 || at[2] + at[0] % 3 >= SIDE)),
        (
            "cosmic rays",
            &many,
            damaged(700.0, |at| at[1] == at[0] * 7 % SIDE && at[2] == at[0] * 11 % SIDE && at[0] % 3 == 0),
        ),
    ] {
        desk.save("movie.npy", &frames);
        desk.ok("deconvolve movie.npy -o out");
        let errors = errors(&table(&desk, "out"), molecules);
        let right = errors.iter().filter(|&&error| error < 1.5).count();
        assert!(errors.len() - right <= 3 && right * 100 > molecules.len() * 92, "{name}: {right} of {}", errors.len());
    }
}

#[test]
fn overlapping_molecules_are_told_apart_and_one_out_of_focus_stays_one() {
    let (desk, mut molecules) = (Desk::new(), scattered(30, 45, 2000.0));
    desk.save("movie.npy", &movie(&molecules, |_| 10.0));
    desk.ok("deconvolve movie.npy -o out");
    let near = errors(&table(&desk, "out"), &molecules).iter().filter(|&&error| error < 0.5).count();
    assert!(near * 100 > molecules.len() * 80, "{near}");

    molecules = scattered(100, 2, 3000.0);
    molecules.iter_mut().step_by(20).for_each(|spot| spot.widths = [1.9; 2]);
    desk.save("movie.npy", &movie(&molecules, |_| 10.0));
    desk.ok("deconvolve movie.npy -o out");
    let events = table(&desk, "out");
    assert!(
        events.len().abs_diff(200) < 4 && (8..=12).contains(&events.iter().filter(|event| event[5] > 1.6).count()),
        "{:?}",
        events.iter().filter(|event| (event[4] / 3000.0 - 1.0).abs() > 0.2).collect::<Vec<_>>()
    );
}

#[test]
fn drift_is_taken_off_and_plotted_unless_it_is_to_stay() {
    let (desk, sites, mut random) = (Desk::new(), scattered(1, 60, 800.0), random(2));
    let still: Vec<Spot> = (0..1500).map(|i| Spot { frame: i / 3, ..sites[random.random_range(0..60)] }).collect();
    let drifted = |spot: &Spot| Spot {
        place: [spot.place[0] + spot.frame as f32 / 250.0, spot.place[1] - (spot.frame as f32 / 200.0).sin()],
        ..*spot
    };
    let moving: Vec<Spot> = still.iter().map(drifted).collect();
    desk.save("movie.npy", &movie(&moving, |_| 10.0));
    for (flags, truth) in [("-o out", &still), ("--no-drift -o kept", &moving)] {
        desk.ok(&format!("deconvolve movie.npy {flags}"));
        let error = stats::median(errors(&table(&desk, &flags[flags.rfind(' ').unwrap() + 1..]), truth));
        assert!(error < 0.13, "{flags}: {error}");
    }
    assert!(desk.charted("out/drift.png") > 0.7 && !desk.path("kept/drift.png").exists());
    // Ten times as fine, over a strip with a white bar of 10 pixels.
    let picture = desk.load("out/events.png");
    assert_eq!((picture.shape(), picture[[500, 110, 2]], picture[[500, 115, 2]]), (&[520, 480, 3][..], 255.0, 0.0));

    desk.save("movie.npy", &movie(&still, |_| 10.0));
    assert!(desk.ok("deconvolve movie.npy -o still")["drift"].is_null());
}

#[test]
fn a_movie_gives_its_psf_and_its_molecules_in_nanometres() {
    let desk = Desk::new();
    let psf = Array::from_fn(&[11, 11], |at| {
        (-((at[0].abs_diff(5).pow(2) + at[1].abs_diff(5).pow(2)) as f32) / 3.4).exp() / 10.68
    });
    let recording = simulate::pulses(&psf, &[40, 48], 60, 0.002, &mut random(0));
    let slope = Array::from_fn(&[40, 48], |at| 100.0 + 2.0 * at[1] as f32);
    desk.save(
        "movie.tif",
        &with_noise(recording.frames.zip(&slope, |light, base| 1000.0 * light + base), 3.0, &mut random(1)),
    );
    desk.ok("deconvolve movie.tif --pixel-size 100 -o out");
    let found = desk.load("out/common.tif");
    assert!(found.shape()[0] % 2 == 1 && (found.values().iter().sum::<f32>() - 1.0).abs() < 1e-4);
    assert!(Score::new(&Array::stack(&[found]), &recording.common, false).unwrap().cosine > 0.999);

    // The pulse is applied to a part, whose events must be placed in the whole movie.
    desk.ok("deconvolve movie.tif --pixel-size 100 --gain 1 --common out/common.tif --frames 10: --crop 4:,8: -o part");
    assert!(
        desk.text("part/events.csv")
            .starts_with("id,frame,x [nm],y [nm],intensity [photon],sigma [nm],offset [photon],uncertainty [nm]\n")
    );
    let events = table(&desk, "part");
    let truth = |event: &[f32]| {
        recording.sparse[[event[1] as usize - 1, (event[3] / 100.0) as usize, (event[2] / 100.0) as usize]]
    };
    let right = events
        .iter()
        .filter(|event| {
            (event[4] / (1000.0 * truth(event)) - 1.0).abs() < 0.15 && (event[2] % 100.0 - 50.0).abs() < 15.0
        })
        .count();
    assert!(right > 100 && right * 10 > events.len() * 8, "{right} of {}", events.len());
}

#[test]
fn a_volume_gives_its_psf() {
    let desk = Desk::new();
    desk.ok("simulate pulses --shape 24x24x24 --count 10 --theta 0.001 --noise 0.1 -o made");
    assert!(number(&desk.ok("deconvolve made/frames.npy --truth made/common.npy")["truth"]["cosine"]) > 0.995);
    desk.ok("deconvolve made/frames.npy --pixel-size 100 --z-step 250 --gain 1 -o out");
    assert!(desk.text("out/events.csv").starts_with("id,frame,x [nm],y [nm],z [nm],intensity"));
    let depths: Vec<f32> = table(&desk, "out").iter().map(|event| event[4]).collect();
    assert!((stats::mean(&depths) / (12.0 * 250.0) - 1.0).abs() < 0.15, "{}", stats::mean(&depths));
}
