//! Files as other programs write them. `tests/formats/make.py` made those that are read here.

use std::path::PathBuf;

use rand::RngExt;
use unsmear::frames::{Array, ArrayExt, Calibration, Depth, Layout, Notes, Source, describe, read_all};
use unsmear::io::{Input, open_frames};

use super::{Desk, random, repository};

fn file(name: &str) -> PathBuf {
    repository().join("tests/formats/files").join(name)
}

/// `NAME`, or `NAME:DATASET`.
fn open(name: &str) -> unsmear::Result<Input> {
    let (name, dataset) = name.split_once(':').map_or((name, None), |(name, dataset)| (name, Some(dataset)));
    open_frames(&[file(name)], dataset)
}

/// A desk with a copy of this file.
fn desk_with(name: &str) -> Desk {
    let desk = Desk::new();
    std::fs::copy(file(name), desk.path(name)).unwrap();
    desk
}

#[test]
fn each_writer_s_file_has_its_values_and_axes() {
    let turned = (1..=8).map(|code| (format!("orientation-{code}.tif"), "2×5×3 YXC"));
    let named = [
        ("ome.tif", "2×2×3×2×5 TCZYX"),
        ("ome-order.tif", "6×2×2×5 TCYX"),
        ("ome-green.tif", "12×2×5 TYX"),
        ("ome-positions.tif:B2", "12×2×5 TYX"),
        ("ome-positions.tif:1", "12×2×5 TYX"),
        ("ome-channels", "6×2×2×5 TCYX"),
        ("micro-manager.tif", "6×2×2×5 TCYX"),
        ("micro-manager-imagej.tif", "2×2×3×2×5 TCZYX"),
        ("scanimage.tif", "6×2×2×5 TCYX"),
        ("scanimage-slices.tif", "3×2×2×2×5 ZTCYX"),
        ("scanimage-flyback.tif", "2×3×2×2×5 TZCYX"),
        ("scanimage-3.tif", "4×3×2×5 TCYX"),
        ("imagej-inverted.tif", "12×2×5 ZYX"),
        ("imagej-signed.tif", "12×2×5 ZYX"),
        ("imagej-calibrated.tif", "12×2×5 ZYX"),
        ("imagej-one-directory.tif", "6×2×2×5 ZCYX"),
        ("one-directory.tif", "12×2×5 TYX"),
        ("three-frames.tif", "3×2×5 TYX"),
        ("four-slices.tif", "2×4×2×5 TZYX"),
        ("planar-colours.tif", "2×5×3 YXC"),
        ("zstandard.tif", "12×2×5 TYX"),
        ("two-channels.tif", "2×5×2 YXC"),
        ("infrared.tif", "2×5×4 YXC"),
        ("alpha.tif", "2×5×4 YXC"),
        ("white-is-zero.tif", "2×5 YX"),
        ("movie.h5", "12×2×5 "),
        ("movie.h5:/run/clock", "12 "),
        ("linked.h5", "12×2×5 "),
        ("linked.h5:labelled", "1×2×5 ZYX"),
        ("several.h5:lzf", "12×2×5 "),
        ("several.h5:half", "12×2×5 "),
        ("several.npz:second", "12×2×5 "),
        ("traces.nwb", "40×3 XT"),
        ("vector.mat", "9 "),
        ("ibm.sgy", "3×7 TX"),
        ("ieee.sgy", "3×7 TX"),
        ("short.sgy", "3×7 TX"),
        ("float64.wav", "2×9 TX"),
        ("8-bit.wav", "2×9 TX"),
        ("20-bit.wav", "2×9 TX"),
        ("24-bit.wav", "2×9 TX"),
    ];
    let mut random = random(0);
    for (name, expected) in named.into_iter().map(|(name, expected)| (name.to_owned(), expected)).chain(turned) {
        let input = open(&name).unwrap();
        let (layout, unit) = (input.layout(), if name.ends_with("wav") { 128.0 } else { 1.0 });
        let axes = layout.axes.as_ref().map(ToString::to_string).unwrap_or_default();
        assert_eq!(format!("{} {axes}", describe(&layout.shape)), expected, "{name}");
        let start = random.random_range(0..layout.size());
        for part in [0..layout.size(), start..random.random_range(start..layout.size()) + 1] {
            assert_eq!(
                input.read(part.clone()).unwrap(),
                part.map(|value| value as f32 / unit).collect::<Vec<_>>(),
                "{name}"
            );
        }
    }
}

#[test]
fn each_writer_s_scale_is_read_in_its_units() {
    let expected =
        Calibration { pixel: Some([0.125, 0.25]), spacing: Some(2.0), unit: "um".into(), interval: Some(0.5) };
    for name in
        ["ome.tif", "micro-manager.tif", "micro-manager-imagej.tif", "scanimage-flyback.tif", "imagej-latin.tif"]
    {
        let found = open(name).unwrap().layout().notes.calibration;
        assert_eq!((found.voxel(), found.interval), (expected.voxel(), expected.interval), "{name}");
    }
}

#[test]
fn a_plane_that_was_never_recorded_is_missing_and_one_channel_s_file_holds_that_channel() {
    let aborted = read_all(&open("ome-aborted.tif").unwrap()).unwrap();
    assert_eq!(aborted.shape(), [6, 2, 2, 5]);
    assert!(aborted.iter().enumerate().all(|(i, &value)| if i < 110 { value == i as f32 } else { value.is_nan() }));
    let second = read_all(&open("ome-channels/a_c1.ome.tif").unwrap()).unwrap();
    assert_eq!((second.shape(), second[[1, 0, 0]]), (&[6, 2, 5][..], 30.0));
}

#[test]
fn a_file_of_several_arrays_names_them() {
    for (name, words) in [
        ("ome-positions.tif", ["`dataset`", "\"A1\"", "\"B2\""]),
        ("several.h5", ["`dataset`", "\"lzf\"", "\"half\""]),
        ("several.npz", ["`dataset`", "\"first\"", "\"second\""]),
        ("roomy.h5", ["roomy.h5", "room to grow", "maxshape"]),
        ("movie.h5:film", ["movie.h5", "\"film\"", "\"run/movie\""]),
    ] {
        let message = open(name).err().unwrap().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    let desk = desk_with("movie.h5");
    assert!(desk.run("denoise movie.h5 --sigma 0").stdout.contains("run/movie"));
    desk.refuses(2, "denoise movie-denoised.npy --dataset movie", &["--dataset"]);
}

#[test]
fn an_nwb_series_becomes_a_table_with_a_trace_in_each_column() {
    let desk = desk_with("traces.nwb");
    desk.ok("denoise traces.nwb --sigma 0 -o out.csv");
    assert!(desk.text("out.csv").starts_with("0.0,1.0,2.0\n3.0,4.0,5.0\n"));
}

#[test]
fn what_a_file_says_of_its_values_is_written_back() {
    for (name, depth, alpha, inverted) in [
        ("alpha.tif", Depth::U16, true, false),
        ("infrared.tif", Depth::U16, false, false),
        ("two-channels.tif", Depth::U16, false, false),
        ("imagej-inverted.tif", Depth::U16, false, true),
        ("imagej-signed.tif", Depth::I16, false, false),
        ("scanimage-slices.tif", Depth::I16, false, false),
    ] {
        let desk = desk_with(name);
        desk.ok(&format!("denoise {name} --sigma 0 -o out.tif"));
        let (before, after) = (desk.layout(name), desk.layout("out.tif"));
        assert_eq!((after.depth, after.notes.alpha, after.notes.inverted), (depth, alpha, inverted), "{name}");
        assert_eq!((after.axes, desk.load("out.tif")), (before.axes, desk.load(name)), "{name}");
    }
}

#[test]
fn a_last_channel_is_left_alone_only_as_alpha() {
    let desk = Desk::new();
    let noisy = unsmear::simulate::with_noise(Array::from_elem(vec![48, 48, 2], 50.0), 5.0, &mut random(0));
    desk.save("a.npy", &noisy);
    let last = |axes: &str| {
        desk.ok(&format!("denoise a.npy --axes {axes} --sigma 5 -o out.npy"));
        desk.load("out.npy").moved(2, 0).part(1)
    };
    assert!(last("YXC").std(0.0) < 1.0);
    assert_eq!(last("YXA"), noisy.moved(2, 0).part(1));
}

#[test]
fn seg_y_is_written_back_with_its_headers() {
    for name in ["ibm.sgy", "ieee.sgy"] {
        let desk = desk_with(name);
        desk.ok(&format!("denoise {name} --sigma 0 -o out.sgy"));
        assert!(desk.bytes("out.sgy") == desk.bytes(name), "{name}");
    }
    let desk = desk_with("short.sgy");
    desk.ok("denoise short.sgy --sigma 0 -o out.sgy");
    assert_eq!(desk.load("out.sgy"), desk.load("short.sgy"));
    assert_eq!(desk.bytes("out.sgy")[3600 + 268..][..240], desk.bytes("short.sgy")[3600 + 254..][..240]);
    desk.write("cut.sgy", &desk.bytes("short.sgy")[..4300]);
    desk.refuses(1, "denoise cut.sgy", &["cut.sgy", "cut short"]);
    desk.save("bare.npy", &desk.load("short.sgy"));
    desk.refuses(1, "denoise bare.npy -o bare.sgy", &["bare.sgy", "headers"]);
}

#[test]
fn a_photograph_keeps_its_exif_and_its_resolution_and_is_turned_once() {
    let desk = desk_with("upright.jpg");
    for name in ["out.jpg", "out.png"] {
        desk.ok(&format!("denoise upright.jpg --sigma 0 -o {name}"));
        let Layout { shape, notes: Notes { exif, calibration, .. }, .. } = desk.layout(name);
        let inch = if calibration.unit == "cm" { 2.54 } else { 1.0 };
        assert_eq!(
            (shape, calibration.pixel.unwrap().map(|size| (inch / size).round())),
            (vec![16, 8], [150.0, 300.0])
        );
        assert!(exif.unwrap().windows(5).any(|word| word == b"Maker"), "{name}");
    }
}

#[test]
fn floats_reach_a_png_unclipped() {
    let desk = Desk::new();
    for (values, expected) in
        [([0.0, 0.2, 0.4, 0.6], [0., 51., 102., 153.]), ([-0.1, 0.0, 1.0, 1.175], [0., 20., 220., 255.])]
    {
        desk.save("a.png", &Array::new(&[2, 2], values.into()));
        assert_eq!(desk.load("a.png").into_values(), expected);
    }
}

#[test]
fn any_array_that_is_written_as_tiff_reads_back_the_same() {
    let (desk, mut random) = (Desk::new(), random(1));
    for _ in 0..300 {
        let mut letters: Vec<char> = "TZC".chars().filter(|_| random.random_bool(0.5)).collect();
        rand::seq::SliceRandom::shuffle(&mut letters[..], &mut random);
        let colours = !letters.contains(&'C') && random.random_bool(0.5);
        let axes: String = letters.into_iter().chain("YX".chars()).chain(colours.then_some('C')).collect();
        let shape: Vec<usize> = axes.chars().map(|_| random.random_range(2..6)).collect();
        let depth = [Depth::U8, Depth::U16, Depth::I16, Depth::Float][random.random_range(0..4)];
        let notes = Notes { alpha: colours && random.random_bool(0.5), ..Notes::default() };
        let array = Array::from_fn(&shape, |_| random.random_range(0..256) as f32);
        let layout = Layout { shape, axes: axes.parse().ok(), depth, notes };
        desk.save_as("a.tif", &layout, &array);
        assert_eq!((desk.layout("a.tif"), desk.load("a.tif")), (layout, array));
    }
}

#[test]
fn damage_to_any_of_these_files_gives_an_error_or_values_and_never_a_panic() {
    let (desk, mut random, mut refused) = (Desk::new(), random(2), 0);
    let mut paths: Vec<PathBuf> =
        file("").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    for path in paths {
        let (original, name) = (std::fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let written: Vec<usize> = (0..original.len()).filter(|&place| original[place] != 0).collect();
        for _ in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                let place = (written[random.random_range(0..written.len())] + random.random_range(0..2)) % bytes.len();
                bytes[place] = [random.random(), 0, 255, b'9'][random.random_range(0..4)];
            }
            bytes.truncate(if random.random_bool(0.1) { random.random_range(0..bytes.len()) } else { bytes.len() });
            desk.write(name, bytes);
            let read = Input::open(&desk.path(name)).and_then(|input| input.read(0..input.layout().size().min(1000)));
            refused += usize::from(read.is_err_and(|error| error.to_string().contains(name)));
        }
    }
    assert!(refused > 2000, "only {refused} were refused");
}

/// Fuzzing found these. The `tiff` crate's count of the first one's strips overflows, which only a debug build stops at.
#[cfg(not(debug_assertions))]
#[test]
fn what_fuzzing_found_is_refused_by_name() {
    for path in repository().join("tests/formats/found").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let message = Input::open(&path).err().unwrap().to_string();
        assert!(message.contains(path.to_str().unwrap()) && message.contains("damaged"), "{message}");
    }
}
