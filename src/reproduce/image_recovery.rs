//! Shi & Chi, Figure 4: a colour photograph from its convolutions with spikes, and with camera shake.

use std::time::Instant;

use super::reproduction::{Effort, Reproduction, row};
use crate::context::Context;
use crate::deconvolve::{Kind, Method, Mgd, Settings, deconvolve};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack};
use crate::io::photograph;
use crate::report::plot::{Figure, Panel, Tones};
use crate::simulate::{Recording, Score, aligned, camera_track, periodic};

const METHODS: [(&str, Method); 3] = [("log-cosh", Method::Mgd), ("ℓ4", Method::L4), ("our default", Method::Auto)];

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let (side, count, blur) = effort.pick((128, 1000, 21), (64, 200, 11));
    let (truth, random) = (photograph(side), &mut context.random(0));
    let tracks: Vec<Array> = (0..count).map(|_| camera_track(blur, random).at_origin(&[side, side])).collect();
    let recordings = [
        ("spikes", periodic(truth.clone(), count, 0.1, random)),
        ("motion blur", Recording::circular(truth.clone(), Array::stack(&tracks))),
    ];

    let picture =
        |title: String, colours: &Array| Panel::Picture(title, colours.clone().moved(0, 2), Tones::Between(0.0, 1.0));
    let (mut panels, mut rows) = (Vec::new(), Vec::new());
    context.progress.begin("image recovery", 2 * METHODS.len());
    for (input, recording) in &recordings {
        panels.extend([
            picture("truth".into(), &truth),
            Panel::Picture(
                format!("an input: {input}"),
                recording.sparse.part(0).around_origin(&[side, side]),
                Tones::Full,
            ),
            Panel::Picture("its frame".into(), recording.frames.part(0), Tones::Full),
        ]);
        let stack = Stack::new(&recording.frames)?;
        for (name, method) in METHODS {
            let mgd = Mgd { theta: Some(0.1), restarts: Some(1), ..Mgd::default() };
            let mgd = if method == Method::Auto { Mgd::default() } else { mgd };
            let settings = Settings { method, mgd, ..Settings::default() };
            let started = Instant::now();
            let solution = deconvolve(&stack, &settings, &context.inner(1))?;
            let seconds = started.elapsed().as_secs_f32();
            let psnr = Score::new(&solution.common, &truth, solution.kind == Kind::Periodic)?.psnr;
            panels.push(picture(format!("{name}: {psnr:.0} dB, {seconds:.1} s"), &aligned(&solution.common, &truth)));
            rows.push(row![input, name, psnr, seconds]);
            context.advance(1)?;
        }
    }
    let title = format!(
        "A photograph from {count} frames of {side}×{side} (Shi & Chi, Fig. 4)\nθ = 0.1; one random start and at most 200 iterations; shown after the best shift and scale"
    );
    Ok(Reproduction {
        figure: Figure { title, panels, columns: 6, cell: [280, 294] },
        columns: &["input", "method", "psnr", "seconds"],
        rows,
    })
}
