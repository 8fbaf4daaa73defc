//! Denoises a picture, or with no arguments a noisy copy of the built-in photograph.
//!
//!     cargo run --release --example denoise -- noisy.png clean.png

use std::path::PathBuf;

use unsmear::denoise::{Settings, denoise};
use unsmear::frames::{ArrayExt, Source};
use unsmear::io::{Input, Output, photograph};
use unsmear::{Context, Result, simulate};

fn main() -> Result<()> {
    let (settings, context) = (Settings::default(), Context::default());
    if let [from, to] = &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        let input = Input::open(from)?;
        let mut output = Output::create(to, &input.layout())?;
        let report = denoise(&input, &mut output, &settings, &context)?;
        println!("{}; noise level {:?}", report.read_as, report.sigma);
        return output.finish()?.commit();
    }
    let clean = photograph(256).moved(0, 2);
    let noisy = simulate::with_noise(clean.clone(), 0.1, &mut context.random(0));
    let mut restored = Vec::new();
    denoise(&noisy, &mut restored, &settings, &context)?;
    let [before, after] = [&noisy.values()[..], &restored].map(|values| simulate::psnr(values, &clean.values(), 1.0));
    println!("{before:.1} dB became {after:.1} dB");
    Ok(())
}
