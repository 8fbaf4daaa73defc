//! Times every job through the command line, the library and Python, and some beside their peers.
//!
//!     cargo bench --bench speed [-- WORD]
//!
//! With a word, only the commands that hold it are run; `large` runs the large ones, and `peers` only the peers. It needs GNU
//! `time`. `UNSMEAR_PYTHON` names a Python that has the package, and `TORCH_PYTHON`, `JAX_PYTHON` and `BM3D_PYTHON` those that have
//! the peers; any that is not named is left out.

mod inputs;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use unsmear::deconvolve::{self, Mgd, Psf};
use unsmear::denoise::{self, Measurement};
use unsmear::frames::{Stack, read_all};
use unsmear::io::{Input, Listing, open_frames};
use unsmear::prior::Checkpoint;
use unsmear::train::{self, Data};
use unsmear::{Context, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The second word of each is its input; see [`inputs::make`]. Most jobs come twice, the second time with ten times as much.
const COMMANDS: &[&str] = &[
    "denoise grey-127x131.png",
    "denoise colour-949x1265.jpg",
    "denoise colour-3000x4000.jpg",
    "denoise colour-200x67x93",
    "denoise cells-60x512x512.tif",
    "denoise cells-600x512x512.tif",
    "denoise neurons-20x3000.csv",
    "deconvolve shaken-316x420.jpg",
    "deconvolve shaken-1000x1328.jpg",
    "deconvolve shaken-6x316x420",
    "deconvolve shaken-6x1000x1328",
    "deconvolve blurred-301x401.png --psf track.npy",
    "deconvolve blurred-952x1268.png --psf track.npy",
    "deconvolve stack-21x157x157.tif --psf spot.npy --axes ZYX",
    "deconvolve stack-45x339x339.tif --psf spot.npy --axes ZYX",
    "deconvolve molecules-60x512x512.tif",
    "deconvolve molecules-600x512x512.tif",
    "deconvolve neurons-20x3000.csv",
    "deconvolve neurons-200x3000.csv",
    "deconvolve echoes-48x1001.npy",
    "deconvolve periodic-50x50.npy",
    "deconvolve periodic-1000x128x128.npy",
    "deconvolve periodic-1000x127x127.npy",
    "denoise digits-1.npy",
    "denoise digits-5000.npy",
    "recover measured-200.npy --matrix matrix.npy",
];

/// These take minutes, so they are run once, and by the command alone.
const LARGE: &[&str] = &[
    "deconvolve shaken-3000x4000.jpg",
    "deconvolve shaken-8x3000x4000",
    "deconvolve stack-100x1024x1024.tif --psf spot.npy --axes ZYX",
];

/// The jobs of `benches/peers.py`, and its one more input.
const BESIDE_PEERS: &[&str] = &[
    "train training.npy",
    "denoise digits-5000.npy --prior digits-20 --method descent",
    "deconvolve periodic-1000x128x128.npy --method mgd --restarts 1 --fixed-step",
    "denoise grey-768x768.npy",
    "denoise colour-768x768.npy",
];
const TEST_DIGITS: &str = "test.npy";

/// The best time of as many runs as fit in a second.
fn seconds(mut job: impl FnMut()) -> f64 {
    let (started, mut best) = (Instant::now(), f64::INFINITY);
    while started.elapsed().as_secs() < 1 {
        let run = Instant::now();
        job();
        best = best.min(run.elapsed().as_secs_f64());
    }
    best
}

/// Does what the command of these `words` does, but writes nothing.
fn through_library(words: &[&str], folder: &Path, context: &Context) -> Result<()> {
    let flag = |name: &str| words.iter().position(|&word| word == name).map(|at| words[at + 1]);
    let (files, open) = (Listing::of(&[folder.join(words[1])])?.files, |name| Input::open(&folder.join(name)));
    let method = serde_json::Value::from(flag("--method").unwrap_or("auto"));
    match (words[0], flag("--psf").or(flag("--matrix"))) {
        ("train", _) => {
            train::train(&Data::Samples(&open(words[1])?), &Default::default(), None, &mut |_| Ok(()), context)
                .map(drop)
        }
        ("recover", Some(matrix)) => {
            let matrix = Measurement::Matrix(read_all(&open(matrix)?)?);
            denoise::recover(&open(words[1])?, &matrix, &mut (), &Default::default(), context).map(drop)
        }
        ("denoise", _) => {
            let prior = flag("--prior").map(|name| Checkpoint::built_in(name, &context.device)).transpose()?;
            let method = serde_json::from_value(method).expect("it is a method");
            let settings = denoise::Settings { prior, method, ..Default::default() };
            files
                .iter()
                .try_for_each(|file| denoise::denoise(&Input::open(file)?, &mut (), &settings, context).map(drop))
        }
        (_, Some(psf)) => {
            let input = open(words[1])?.with_axes(flag("--axes"))?;
            deconvolve::restore(&input, &Psf::new(&open(psf)?)?, None, &mut (), context).map(drop)
        }
        _ => {
            let restarts = flag("--restarts").and_then(|count| count.parse().ok());
            let mgd = Mgd { restarts, fixed_step: words.contains(&"--fixed-step"), ..Mgd::default() };
            let method = serde_json::from_value(method).expect("it is a method");
            let (input, settings) =
                (open_frames(&files, None)?, deconvolve::Settings { method, mgd, ..Default::default() });
            let frames = Stack::new(&input)?;
            deconvolve::deconvolve(&frames, &settings, context)?.for_each_part(&frames, context, |_| Ok(()))
        }
    }
}

/// The command's seconds, its peak memory in megabytes, and whether its result is trusted.
fn through_command(words: &[&str], folder: &Path) -> (f64, f64, bool) {
    let (mut peak, mut trusted) = (0.0, true);
    let time = seconds(|| {
        let mut command = Command::new("time");
        command.args(["-q", "-f", "%M", env!("CARGO_BIN_EXE_unsmear"), "-q"]).args(words).current_dir(folder);
        let run =
            command.args(folder.join(words[1]).is_dir().then_some("--output=all")).output().expect("GNU time runs");
        let said = String::from_utf8_lossy(&run.stderr);
        assert!(matches!(run.status.code(), Some(0 | 3)), "{words:?}: {said}");
        trusted = run.status.success();
        peak = said.lines().last().and_then(|line| line.parse().ok()).expect("time gives kilobytes");
    });
    (time, peak * 1.024e-3, trusted)
}

/// What a `script` of this folder prints, if the `variable` names a Python to run it.
fn python(variable: &str, script: &str, arguments: &[&str], folder: &Path) -> Option<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches").join(script);
    let mut command = Command::new(std::env::var_os(variable)?);
    let run = command.arg(script).args(arguments).current_dir(folder).output().expect("Python starts");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    Some(String::from_utf8_lossy(&run.stdout).trim().into())
}

fn main() -> Result<()> {
    let (scratch, context) = (tempfile::tempdir().expect("there is a temporary folder"), Context::default());
    let word = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let commands: Vec<&str> = match &word[..] {
        "large" => LARGE.into(),
        "peers" => BESIDE_PEERS.into(),
        _ => COMMANDS.iter().copied().filter(|command| command.contains(&word)).collect(),
    };
    let folder = scratch.path();
    println!("| Command | Command line | Library | Python | Peak memory |\n|---|---|---|---|---|");
    for command in commands {
        let words: Vec<&str> = command.split(' ').collect();
        let mut files = words[2..].iter().filter(|word| word.ends_with(".npy")).chain(&words[1..2]);
        files.try_for_each(|name| inputs::make(folder, name))?;
        let (whole, peak, trusted) = through_command(&words, folder);
        // A fixed number of the paper's steps need not recover anything, and the largest single photograph is not recovered.
        assert!(trusted || words.contains(&"--fixed-step") || command == LARGE[0], "{command} is not trusted");
        let doubt = if trusted { "" } else { ", not trusted" };
        let [library, python] = if word == "large" {
            Default::default()
        } else {
            let library = seconds(|| through_library(&words, folder, &context).expect("the job runs"));
            [format!("{library:.2} s"), python("UNSMEAR_PYTHON", "package.py", &words, folder).unwrap_or_default()]
        };
        println!("| `{command}`{doubt} | {whole:.2} s | {library} | {python} | {peak:.0} MB |");
    }
    if word == "peers" {
        inputs::make(folder, TEST_DIGITS)?;
        for peer in ["torch", "jax", "bm3d"] {
            let times = python(&format!("{}_PYTHON", peer.to_uppercase()), "peers.py", &[peer], folder);
            println!("\n{peer}: {}", times.as_deref().unwrap_or("left out"));
        }
    }
    Ok(())
}
