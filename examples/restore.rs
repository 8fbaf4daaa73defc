//! Removes a known blur from a photograph.

use unsmear::deconvolve::{Psf, restore};
use unsmear::frames::ArrayExt;
use unsmear::io::photograph;
use unsmear::{Context, Result, simulate};

fn main() -> Result<()> {
    let context = Context::default();
    let random = &mut context.random(0);
    let shaken = simulate::burst(&photograph(256), 1, 21, random).noisy(0.03, random);
    let (blurred, sharp) = (shaken.frames.part(0), shaken.common.moved(0, 2));

    let mut restored = Vec::new();
    let outcome = restore(&blurred, &Psf::new(&shaken.sparse.part(0))?, None, &mut restored, &context)?;
    println!("{}: {}", outcome.judgement.verdict, outcome.judgement.reason);
    let [before, after] = [&blurred.values()[..], &restored].map(|values| simulate::psnr(values, &sharp.values(), 1.0));
    println!("{before:.1} dB became {after:.1} dB");
    Ok(())
}
