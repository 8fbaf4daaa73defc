//! Fills in digits of which half the pixels are missing.

use unsmear::denoise::{Measurement, Settings, recover};
use unsmear::frames::ArrayExt;
use unsmear::io::mnist::test_digits;
use unsmear::{Context, Result, simulate};

fn main() -> Result<()> {
    let (clean, context) = (test_digits(20), Context::default());
    let known = simulate::gaussian(&[28, 28], &mut context.random(0)).mapv(|draw| f32::from(draw > 0.0));
    let holed = &clean * &known;
    let mut filled = Vec::new();
    recover(&holed, &Measurement::Mask(&known), &mut filled, &Settings::default(), &context)?;
    let [before, after] = [&holed.values()[..], &filled].map(|values| simulate::psnr(values, &clean.values(), 1.0));
    println!("{before:.1} dB became {after:.1} dB");
    Ok(())
}
