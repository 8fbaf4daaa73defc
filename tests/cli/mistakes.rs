use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::simulate::gaussian;

use super::files::npy;
use super::{Desk, random};

#[test]
fn a_bad_file_is_named_with_its_cause_and_nothing_is_lost() {
    let desk = Desk::new();
    let mut holed = gaussian(&[20, 10, 10], &mut random(0));
    holed[[3, 4, 5]] = f32::INFINITY;
    desk.save("holed.npy", &holed);
    desk.write("cut.npy", &desk.bytes("holed.npy")[..900]);
    desk.write("huge.npy", npy("<f4", "False", "1000000000, 1000000000, 1000000000", &[0; 8]));
    desk.write("complex.npy", npy("<c8", "False", "1,", &[0; 8]));
    desk.write("none.npy", npy("<f4", "False", "0, 4", &[]));
    desk.write("empty.png", "");
    for name in ["text.tif", "text.png", "text.wav", "text.npz", "text.csv", "photo.HEIC"] {
        desk.write(name, "not that");
    }
    desk.write("old.npy", "the earlier result");
    for (name, cause) in [
        ("absent.npy", "No such file"),
        ("holed.npy", "[3, 4, 5] is inf"),
        ("cut.npy", "cut short"),
        ("huge.npy", "header"),
        ("complex.npy", "not real"),
        ("none.npy", "at least one value"),
        ("empty.png", "empty"),
        ("text.tif", "not a TIFF"),
        ("text.png", "not a PNG"),
        ("text.wav", "not a WAV"),
        ("text.npz", "not a NumPy"),
        ("text.csv", "no rows of numbers"),
        ("photo.HEIC", "convert it"),
    ] {
        desk.refuses(1, &format!("denoise {name} -o old.npy"), &[name, cause]);
        desk.refuses(1, &format!("deconvolve {name} -o out"), &[name, cause]);
    }
    assert_eq!(desk.text("old.npy"), "the earlier result");
    let left = |folder: &str| {
        desk.path(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .filter(|entry| entry.as_ref().unwrap().file_name().to_string_lossy().starts_with('.'))
            .count()
    };
    assert_eq!(left(".") + left("out"), 0);
}

#[test]
fn things_that_do_not_fit_together_are_named() {
    let desk = Desk::new();
    desk.save("frames/1.npy", &gaussian(&[9, 9], &mut random(0)));
    desk.save("frames/2.npy", &gaussian(&[9, 8], &mut random(1)));
    desk.write("cut.safetensors", &unsmear::prior::BUILT_IN[1].1[..5000]);
    std::fs::create_dir(desk.path("mnist")).unwrap();
    for name in
        ["train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"]
    {
        desk.write(&format!("mnist/{name}"), "damaged");
    }
    desk.refuses(1, "deconvolve frames", &["2.npy", "9×8", "9×9"]);
    desk.refuses(1, "denoise frames/1.npy --prior digits", &["1.npy", "9×9", "28×28"]);
    desk.refuses(1, "denoise frames/1.npy --prior cut.safetensors", &["cut.safetensors", "damaged"]);
    desk.refuses(1, "denoise frames/1.npy --axes TYX", &["1.npy", "one letter per axis"]);
    desk.refuses(1, "recover frames/1.npy --matrix frames/2.npy", &["1.npy", "9×8", "784"]);
    desk.refuses(1, "train mnist", &["-ubyte", "damaged"]);
    desk.refuses(1, "train", &["MNIST", "unsmear train FOLDER"]);
    for flags in [
        "denoise --sigma -1",
        "denoise --sigma nan",
        "train --latent 0",
        "deconvolve --frames 5:2",
        "deconvolve --kind burst --method mgd",
        "simulate periodic --theta 2",
    ] {
        desk.refuses(2, flags, &[]);
    }
}

#[test]
fn a_flag_that_would_be_ignored_is_wrong_usage() {
    let desk = Desk::new();
    desk.ok("simulate periodic --shape 20 -o made");
    desk.save("picture.npy", &unsmear::io::photograph(90).mean_part());
    desk.save("pictures/1.png", &unsmear::io::photograph(70).mean_part());
    desk.save("pictures/2.png", &unsmear::io::photograph(80).mean_part());
    for (arguments, flag) in [
        ("deconvolve made/frames.npy --kind burst --mu 0.05", "--mu"),
        ("deconvolve made/frames.npy --theta 0.3", "--theta"),
        ("deconvolve made/frames.npy --plain", "--plain"),
        ("deconvolve made/frames.npy --method l4 --mu 0.1", "--mu"),
        ("deconvolve made/frames.npy --kind periodic --size 5", "--size"),
        ("deconvolve made/frames.npy --method mgd --pixel-size 100", "--pixel-size"),
        ("deconvolve made/frames.npy --pixel-size 100", "--pixel-size"),
        ("deconvolve made/frames.npy --gain 2", "--gain"),
        ("deconvolve made/frames.npy --no-drift -o one.npy", "--no-drift"),
        ("deconvolve made/frames.npy --sigma 1", "--sigma"),
        ("deconvolve made/frames.npy --format npy -o one.npy", "--format"),
        ("deconvolve made/frames.npy --psf made/common.npy --kind pulses", "--kind"),
        ("deconvolve made/frames.npy --psf made/common.npy --fixed-step", "--fixed-step"),
        ("denoise picture.npy --restarts 2", "--restarts"),
        ("denoise picture.npy --prior photo --sign-flip never", "--sign-flip"),
        ("denoise picture.npy --sigma 0 --latents latents.npy", "--latents"),
        ("denoise picture.npy --method descent --sigma 0.1", "--sigma"),
        ("denoise picture.npy --method autoencoder --iterations 5", "--iterations"),
        ("denoise picture.npy --method descent --step 0.1", "--step"),
        ("train pictures --latent 20", "--latent"),
        ("train made/frames.npy --from-scratch", "--from-scratch"),
        ("simulate burst --theta 0.1", "--theta"),
        ("simulate pulses --kappa 2", "--kappa"),
        ("reproduce digit-grid --trials 3", "--trials"),
    ] {
        desk.refuses(2, arguments, &[&format!("{flag} would be ignored")]);
    }
}

#[test]
fn a_checkpoint_from_the_future_or_with_a_strange_tensor_is_refused() {
    let desk = Desk::new();
    desk.save("in.npy", &Array::zeros(vec![2]));
    let view = || safetensors::tensor::TensorView::new(safetensors::Dtype::F32, vec![2, 1], &[0; 8]).unwrap();
    let later = [("format_version".to_owned(), "999".to_owned())].into();
    desk.write("later.safetensors", safetensors::serialize([("decoder.0.weight", view())], Some(later)).unwrap());
    desk.write(
        "strange.safetensors",
        safetensors::serialize([("decoder.0.weight", view()), ("decoder.0.scale", view())], None).unwrap(),
    );
    desk.refuses(1, "denoise in.npy --prior later.safetensors", &["999", "upgrade"]);
    desk.refuses(1, "denoise in.npy --prior strange.safetensors", &["decoder.0.scale", "not understood"]);
}

#[test]
fn an_input_is_never_overwritten_and_an_unwritable_place_is_reported() {
    let desk = Desk::new();
    desk.ok("simulate periodic --shape 20 -o made");
    let before = desk.bytes("made/common.npy");
    desk.refuses(1, "denoise made/common.npy -o made/../made/common.npy", &["never overwritten"]);
    desk.refuses(1, "denoise made -o made", &["never overwritten"]);
    desk.refuses(1, "deconvolve made/frames.npy --truth made/common.npy -o made", &["never overwritten"]);
    desk.refuses(1, "train made/frames.npy -o made/common.npy/prior.safetensors", &["cannot be written"]);
    assert_eq!(desk.bytes("made/common.npy"), before);
}

#[test]
fn constant_and_tiny_inputs_get_a_sane_answer_or_a_refusal() {
    let desk = Desk::new();
    for shape in [
        &[1][..],
        &[1, 1],
        &[2, 2],
        &[1, 9],
        &[9, 1],
        &[28, 28],
        &[3, 1, 1],
        &[5, 2, 3],
        &[20, 9, 9],
        &[3, 50, 50],
        &[2, 8, 8, 8],
        &[2, 40, 40, 3],
    ] {
        for array in [Array::zeros(shape), Array::from_elem(shape, 7.0), gaussian(shape, &mut random(0))] {
            desk.save("in.npy", &array);
            let constant = array.iter().all(|value| Some(value) == array.first());
            // It takes some thousands of values to show that they are nothing but noise.
            desk.exits(if constant || array.len() < 5000 { 0 } else { 3 }, "denoise in.npy -o out.npy");
            let result = desk.load("out.npy");
            let most = if array.len() > 500 { 0.25 } else { 1.001 } * stats::rms(&array.values());
            assert!(if constant { result == array } else { stats::rms(&result.values()) < most }, "{shape:?}");
            for kind in ["auto", "periodic", "burst", "pulses"] {
                // Frames are refused with a cause, or else their result is finite and not trusted.
                let run = desk.run(&format!("deconvolve in.npy --kind {kind} -o out"));
                let said = if run.code == 3 { "do not trust" } else { "in.npy" };
                assert!([1, 3].contains(&run.code) && run.stderr.contains(said), "{shape:?} as {kind}: {}", run.stderr);
                assert!(run.code == 3 || constant || array.len() < 5000, "{shape:?} as {kind}: {}", run.stderr);
                (run.code == 3).then(|| [desk.load("out/common.npy"), desk.load("out/sparse.npy")]);
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_command_leaves_the_earlier_output_and_nothing_else() {
    use std::os::unix::process::ExitStatusExt;
    let desk = Desk::new();
    desk.save("in.npy", &gaussian(&[1000, 28, 28], &mut random(0)));
    desk.save("out/out.npy", &Array::zeros(vec![1]));
    let sizes = || desk.path("out").read_dir().unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
    for signal in [2, 15] {
        let mut child = desk
            .command("denoise in.npy --method descent --fixed-step --iterations 100000 -o out/out.npy")
            .spawn()
            .unwrap();
        while sizes().filter(|&size| size > 0).count() < 2 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        std::process::Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((sizes().count(), desk.load("out/out.npy")), (1, Array::zeros(vec![1])));
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let desk = Desk::new();
    for arguments in ["completions bash", "simulate periodic --shape 9"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(desk.command(arguments).stdout(writer).status().unwrap().success());
    }
}
