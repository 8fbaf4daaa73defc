//! Learns a prior for sine waves, and denoises one with it.

use unsmear::frames::{Array, ArrayExt};
use unsmear::train::{Data, Settings, train};
use unsmear::{Context, Result, denoise, simulate};

fn main() -> Result<()> {
    let context = Context::default();
    let wave = |phase: f32| Array::from_fn(&[200], |at| 50.0 * (at[0] as f32 / 10.0 + phase).sin());
    let waves = Array::stack(&(0..500).map(|i| wave(i as f32)).collect::<Vec<_>>());
    let settings = Settings { latent: 2, hidden: 64, ..Settings::default() };
    let prior = train(&Data::Samples(&waves), &settings, None, &mut |_| Ok(()), &context)?.result.prior;

    let noisy = simulate::with_noise(wave(0.5), 20.0, &mut context.random(0));
    let (settings, mut restored) = (denoise::Settings { prior: Some(prior), ..Default::default() }, Vec::new());
    denoise::denoise(&noisy, &mut restored, &settings, &context)?;
    let [before, after] =
        [&noisy.values()[..], &restored].map(|values| simulate::psnr(values, &wave(0.5).values(), 50.0));
    println!("{before:.1} dB became {after:.1} dB");
    Ok(())
}
