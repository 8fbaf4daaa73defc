//! Finds the sharp picture behind six shaken photographs.

use unsmear::deconvolve::{Settings, deconvolve};
use unsmear::frames::Stack;
use unsmear::io::photograph;
use unsmear::simulate::{self, Score};
use unsmear::{Context, Result};

fn main() -> Result<()> {
    let context = Context::default();
    let random = &mut context.random(0);
    let recording = simulate::burst(&photograph(256), 6, 21, random).noisy(0.01, random);

    let frames = Stack::new(&recording.frames)?;
    let solution = deconvolve(&frames, &Settings::default(), &context)?;
    println!("{:?}, {:?}: {}", solution.kind, solution.judgement.verdict, solution.judgement.reason);
    println!("{:.1} dB", Score::new(&solution.common, &recording.common, false)?.psnr);
    solution.for_each_sparse(&frames, &context, |kernels| {
        println!("kernels of shape {:?}", kernels.shape());
        Ok(())
    })
}
