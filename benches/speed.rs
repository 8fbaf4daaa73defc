//! Times every job through the command line and through the library, beside the machine's limits and
//! beside PyTorch and JAX.
//!
//!     cargo bench --bench speed [-- WORD]
//!
//! With a word, only the jobs whose commands hold it are run. The peers are run by the Pythons that
//! `TORCH_PYTHON` and `JAX_PYTHON` name, and are left out otherwise.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use burn::tensor::Tensor;
use rayon::prelude::*;
use unsmear::deconvolve::{self, Mgd};
use unsmear::denoise::{self, Measurement};
use unsmear::frames::{Array, ArrayExt, Source, Stack, read_all, stats};
use unsmear::io::{Input, mnist, photograph, stage_array};
use unsmear::prior::Checkpoint;
use unsmear::simulate::{self, Recording, with_noise};
use unsmear::train::{self, Data};
use unsmear::{Context, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Call<'a> = Box<dyn Fn(&Array) -> Result<()> + 'a>;

/// A command whose second word is its input; the same job as a library call on that input in memory;
/// and its arithmetic, where that is fixed in advance.
struct Job<'a>(&'static str, Call<'a>, Option<f64>);

/// The best time of as many runs as fit in two seconds.
fn seconds(mut job: impl FnMut()) -> f64 {
    let (started, mut best) = (Instant::now(), f64::INFINITY);
    while started.elapsed().as_secs() < 2 {
        let run = Instant::now();
        job();
        best = best.min(run.elapsed().as_secs_f64());
    }
    best
}

fn write_inputs(folder: &Path, context: &Context) -> Result<()> {
    let random = &mut context.random(0);
    let save = |name: &str, array: Array| stage_array(&folder.join(name), &array.layout(), &array.values())?.commit();
    let (digits, matrix) = (mnist::test_digits(10_000), simulate::gaussian(&[100, 784], random));
    save("training.npy", read_all(&*mnist::load(Path::new("data/mnist"))?[0])?.mapv(|value| value / 255.0))?;
    save("digit.npy", with_noise(digits.part(0), 0.3, random))?;
    save("digits.npy", with_noise(digits.parts_in(&(0..5000)), 0.3, random))?;
    save(
        "measured.npy",
        Array::from_fn(&[200, 100], |at| stats::dot(&digits.part(at[0]).values(), &matrix.part(at[1]).values()) as f32),
    )?;
    save("A.npy", matrix)?;
    save("test.npy", digits)?;
    for (name, side) in [("photo-127.npy", 127), ("photo-768.npy", 768), ("photo-3000.npy", 3000)] {
        save(name, with_noise(photograph(side).mean_part(), 0.1, random))?;
    }
    save("colour-768.npy", with_noise(photograph(768).moved(0, 2), 0.1, random))?;
    save("dim-movie.npy", with_noise(Array::stack(&vec![photograph(256).mean_part(); 600]), 0.5, random))?;
    let grey =
        |height: usize, width: usize| Array::stack(&[photograph(128).mean_part().window(&[0, 0], &[height, width])]);
    for (name, common) in [
        ("grey.npy", grey(128, 128)),
        ("colour.npy", photograph(128)),
        ("127x127.npy", grey(127, 127)),
        ("100x75.npy", grey(100, 75)),
    ] {
        save(name, simulate::periodic(common, 1000, 0.1, random).frames)?;
    }
    let filter = Array::stack(&[simulate::random_filter(&[50], 8.0, random)]);
    save("tiny.npy", simulate::periodic(filter.clone(), 50, 0.2, random).frames)?;
    save("short-traces.npy", simulate::periodic(filter, 100_000, 0.2, random).frames)?;
    for (name, side) in [("burst-256.npy", 276), ("burst-1000.npy", 1020)] {
        save(name, simulate::burst(&photograph(side), 8, 21, random).noisy(0.01, random).frames)?;
    }
    let kernel = simulate::camera_track(21, random);
    for (name, side) in [("blurred-256.npy", 256), ("blurred-1000.npy", 1000)] {
        let shaken = Recording::circular(photograph(side), Array::stack(&[kernel.at_origin(&[side, side])]));
        save(name, shaken.noisy(0.03, random).frames.part(0))?;
    }
    save("kernel.npy", kernel)?;
    let spot = simulate::pulse_shape(3, random);
    for (name, extent) in [("stack-64.npy", [16, 64, 64]), ("stack-500.npy", [50, 500, 500])] {
        save(name, simulate::pulses(&spot, &extent, 1, 0.003, random).noisy(0.2, random).frames.part(0))?;
    }
    save("spot.npy", spot)?;
    for (name, extent, count, theta) in [
        ("echoes.npy", &[1000][..], 48, 0.03),
        ("movie.npy", &[64, 64], 100, 0.005),
        ("long-movie.npy", &[100, 75], 4000, 0.005),
    ] {
        save(
            name,
            simulate::pulses(&simulate::pulse_shape(extent.len(), random), extent, count, theta, random)
                .noisy(0.1, random)
                .frames,
        )?;
    }
    Ok(())
}

fn jobs<'a>(folder: &'a Path, context: &'a Context) -> Vec<Job<'a>> {
    let denoise = |prior: Option<&'static str>, method| -> Call {
        Box::new(move |input| {
            let prior = prior.map(|name| Checkpoint::built_in(name, &context.device)).transpose()?;
            denoise::denoise(input, &mut (), &denoise::Settings { prior, method, ..Default::default() }, context)
                .map(drop)
        })
    };
    let deconvolve = |method| -> Call {
        let settings = deconvolve::Settings {
            method,
            mgd: match method {
                deconvolve::Method::Auto => Mgd::default(),
                _ => Mgd { fixed_step: true, restarts: Some(1), ..Mgd::default() },
            },
            ..Default::default()
        };
        Box::new(move |input| {
            let frames = Stack::new(input)?;
            deconvolve::deconvolve(&frames, &settings, context)?.for_each_sparse(&frames, context, |_| Ok(()))
        })
    };
    let recover: Call = Box::new(|input| {
        let matrix = Measurement::Matrix(read_all(&Input::open(&folder.join("A.npy"))?)?);
        denoise::recover(input, &matrix, &mut (), &Default::default(), context).map(drop)
    });
    let restore = |psf: &'static str| -> Call {
        Box::new(move |input| {
            let psf = deconvolve::Psf::new(&Input::open(&folder.join(psf))?)?;
            deconvolve::restore(input, &psf, None, &mut (), context).map(drop)
        })
    };
    let train: Call = Box::new(|input| {
        train::train(&Data::Samples(input), &Default::default(), None, &mut |_| Ok(()), context).map(drop)
    });
    // Multiply-adds: of a digit in training, of a pixel in the photo prior without Winograd, of a frame's two transforms.
    let (digit, pixel, frame) = (1.19e6, 2.0 * 85e3, 2.0 * 1.25 * 16384.0 * 14.0);
    let (auto, blind) = (denoise::Method::Auto, deconvolve::Method::Auto);
    vec![
        Job("train training.npy", train, Some(2300.0 * 128.0 * digit)),
        Job("denoise digit.npy", denoise(None, auto), None),
        Job("denoise digits.npy", denoise(None, auto), None),
        Job(
            "denoise digits.npy --prior digits-20 --method descent",
            denoise(Some("digits-20"), denoise::Method::Descent),
            None,
        ),
        Job(
            "denoise digits.npy --prior digits-20 --method autoencoder",
            denoise(Some("digits-20"), denoise::Method::Autoencoder),
            Some(5000.0 * 643e3),
        ),
        Job("denoise photo-127.npy", denoise(None, auto), Some(127.0 * 127.0 * pixel)),
        Job("denoise photo-768.npy", denoise(None, auto), Some(768.0 * 768.0 * pixel)),
        Job("denoise photo-3000.npy", denoise(None, auto), Some(9e6 * pixel)),
        Job("denoise colour-768.npy", denoise(None, auto), Some(768.0 * 768.0 * pixel / 2.0)),
        Job("denoise dim-movie.npy", denoise(None, auto), None),
        Job("deconvolve blurred-256.npy --psf kernel.npy", restore("kernel.npy"), None),
        Job("deconvolve blurred-1000.npy --psf kernel.npy", restore("kernel.npy"), None),
        Job("deconvolve stack-64.npy --psf spot.npy", restore("spot.npy"), None),
        Job("deconvolve stack-500.npy --psf spot.npy", restore("spot.npy"), None),
        Job("recover measured.npy --matrix A.npy", recover, None),
        Job(
            "deconvolve grey.npy --method mgd --fixed-step --restarts 1",
            deconvolve(deconvolve::Method::Mgd),
            Some(2e5 * frame),
        ),
        Job(
            "deconvolve grey.npy --method l4 --fixed-step --restarts 1",
            deconvolve(deconvolve::Method::L4),
            Some(2e5 * frame),
        ),
    ]
    .into_iter()
    .chain(
        [
            "deconvolve tiny.npy",
            "deconvolve grey.npy",
            "deconvolve colour.npy",
            "deconvolve 127x127.npy",
            "deconvolve 100x75.npy",
            "deconvolve short-traces.npy",
            "deconvolve burst-256.npy",
            "deconvolve burst-1000.npy",
            "deconvolve echoes.npy",
            "deconvolve movie.npy",
            "deconvolve long-movie.npy",
        ]
        .map(|command| Job(command, deconvolve(blind), None)),
    )
    .collect()
}

fn main() -> Result<()> {
    let (scratch, context) = (tempfile::tempdir().expect("there is a temporary folder"), Context::default());
    let (folder, word) =
        (scratch.path(), std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default());
    write_inputs(folder, &context)?;

    let square = Tensor::<2>::ones([1536, 1536], &context.device);
    let arithmetic = 1536f64.powi(3) / seconds(|| drop(square.clone().matmul(square.clone())));
    let (from, mut to) = (vec![1u8; 1 << 28], vec![2u8; 1 << 28]);
    let bandwidth = from.len() as f64
        / seconds(|| {
            to.par_chunks_mut(1 << 20).zip(from.par_chunks(1 << 20)).for_each(|(to, from)| to.copy_from_slice(from))
        });
    println!("Limits: {:.0} GFLOP/s in a matrix product, {:.1} GB/s in a copy.\n", 2e-9 * arithmetic, 1e-9 * bandwidth);

    println!("| Command | Input | Command line | Library | Share of the limit |\n|---|---|---|---|---|");
    for Job(command, call, products) in jobs(folder, &context).into_iter().filter(|job| job.0.contains(&word)) {
        let input = read_all(&Input::open(&folder.join(command.split(' ').nth(1).unwrap_or_default()))?)?;
        let library = seconds(|| call(&input).expect("the job runs"));
        let whole = seconds(|| {
            let run = Command::new(env!("CARGO_BIN_EXE_unsmear"))
                .args(command.split(' '))
                .current_dir(folder)
                .output()
                .expect("the binary starts");
            // A fixed number of the paper's steps from a random start need not recover anything.
            assert!(
                run.status.success() || command.contains("--fixed-step"),
                "{command}: {}",
                String::from_utf8_lossy(&run.stderr)
            );
        });
        let (least, limit) = products.map_or((4.0 * input.len() as f64 / bandwidth, "one copy"), |products| {
            (products / arithmetic, "arithmetic")
        });
        println!(
            "| `{command}` | {} | {whole:.3} s | {library:.3} s | {:.2}% of {limit} |",
            unsmear::frames::describe(input.shape()),
            100.0 * least / library
        );
    }

    for (peer, variable) in [("torch", "TORCH_PYTHON"), ("jax", "JAX_PYTHON")] {
        let Some(python) = std::env::var_os(variable) else { continue };
        println!("\n{peer}:");
        assert!(
            Command::new(python)
                .args(["benches/peers.py", peer])
                .arg(folder)
                .status()
                .is_ok_and(|status| status.success())
        );
    }
    Ok(())
}
