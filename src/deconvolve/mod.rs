//! Blind deconvolution of frames that share one signal (Shi & Chi).
//!
//! Every frame is one *common* signal convolved with a *sparse* one of its own. [`Kind`] says which
//! of the two is the picture and which the blur.

mod burst;
mod choose;
mod grid;
pub(crate) mod periodic;
mod pulses;
mod verdict;

pub use periodic::mgd::{Mgd, Start};
pub use pulses::{Event, events};
pub use verdict::{Judgement, Verdict};

use crate::Context;
use crate::error::{Error, Result, require};
use crate::frames::{Array, Stack};

/// The model that frames follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Decide from the data
    #[default]
    Auto,
    /// The paper's model: any invertible filter, signed spikes, borders that wrap around
    Periodic,
    /// Hand-held photographs of one scene, each with its own blur
    Burst,
    /// One short pulse or PSF and sparse events: microscope movies, calcium or seismic traces
    Pulses,
}

/// How the periodic model is solved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The best that we can do
    #[default]
    Auto,
    /// The paper's Algorithm 1, with the log-cosh loss
    Mgd,
    /// The same descent with the ℓ4 loss
    L4,
}

/// What to assume. The default needs no tuning.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Settings {
    /// The model.
    pub kind: Kind,
    /// Any method but `Auto` means the periodic model.
    pub method: Method,
    /// How the paper's methods run.
    pub mgd: Mgd,
    /// The length of a pulse, or of a burst's blurs, along each axis.
    pub size: Option<usize>,
    /// A pulse found earlier, to apply instead of finding one.
    #[serde(skip)]
    pub common: Option<Array>,
}

/// Hands the sparse signals, a few frames at a time, to a function.
type Sparse<'a> = Box<dyn Fn(&mut dyn FnMut(Array) -> Result<()>) -> Result<()> + 'a>;

/// How a burst's frames were used, by their numbers from 0.
#[derive(Clone, Debug)]
pub struct Alignment {
    /// The frame whose place and brightness the picture has.
    pub reference: usize,
    /// The frames that do not show the same scene.
    pub left_out: Vec<usize>,
}

/// What was found.
pub struct Solution<'a> {
    /// The model that was used.
    pub kind: Kind,
    /// Why, if the data decided.
    pub chosen_because: Option<String>,
    /// Whether to trust it.
    pub judgement: Judgement,
    /// The common signal, `[channels, ...extent]`.
    pub common: Array,
    /// Whether that is a picture in its own right, not a pulse or a filter.
    pub picture: bool,
    /// The extent of each frame's sparse signal.
    pub sparse_extent: Vec<usize>,
    /// The loss at the start and after each iteration.
    pub losses: Vec<f32>,
    /// Present for a burst whose frames show one scene.
    pub alignment: Option<Alignment>,
    /// What else explains the frames: a background, and each frame's gain and shift.
    pub details: serde_json::Value,
    sparse: Sparse<'a>,
}

impl Solution<'_> {
    /// Computes the sparse signals and hands them to `take` in order, as `[frames, ...extent]`. They
    /// can be as large as the input, so they are never all held.
    ///
    /// # Errors
    /// If reading the frames or `take` fails.
    pub fn for_each_sparse(&self, mut take: impl FnMut(Array) -> Result<()>) -> Result<()> {
        (self.sparse)(&mut take)
    }
}

/// Finds the common signal and the sparse ones.
///
/// ```
/// use unsmear::deconvolve::{Settings, Verdict, deconvolve};
/// use unsmear::frames::{Array, Stack};
/// use unsmear::{Context, simulate};
///
/// let (context, mut random) = (Context::default(), Context::default().random(0));
/// let filter = simulate::random_filter(&[50], 8.0, &mut random);
/// let recording = simulate::periodic(Array::stack(&[filter.clone()]), 100, 0.2, &mut random);
///
/// let frames = Stack::new(&recording.frames)?;
/// let solution = deconvolve(&frames, &Settings::default(), &context)?;
/// assert_eq!(solution.judgement.verdict, Verdict::Recovered);
/// assert!(simulate::inverse_filter_score(&solution.common.part(0), &filter) > 0.999);
/// # Ok::<(), unsmear::Error>(())
/// ```
///
/// # Errors
/// If the frames are too few or too small for any model, or cannot be read. A result that should
/// not be trusted is no error; see [`Solution::judgement`].
pub fn deconvolve<'a>(frames: &'a Stack<'a>, settings: &Settings, context: &Context) -> Result<Solution<'a>> {
    require!(frames.size() >= 2, "a frame of one sample has no blur to find");
    let solve = |kind: Kind| match kind {
        Kind::Burst => burst::solve(frames, settings, context),
        Kind::Pulses => pulses::solve(frames, settings, context),
        Kind::Periodic | Kind::Auto => periodic::solve(frames, settings, context),
    };
    let implied = [
        (settings.method != Method::Auto, Kind::Periodic, "--method"),
        (settings.common.is_some(), Kind::Pulses, "--common"),
    ];
    if let Some((_, kind, flag)) = implied.into_iter().find(|implied| implied.0) {
        let agrees = [Kind::Auto, kind].contains(&settings.kind);
        return if agrees {
            solve(kind)
        } else {
            Err(Error::Usage(format!("{flag} goes only with --kind {}", format!("{kind:?}").to_lowercase())))
        };
    }
    if settings.kind != Kind::Auto {
        return solve(settings.kind);
    }
    let (kind, because, others) = choose::choose(frames)?;
    let first = Solution { chosen_because: Some(because.into()), ..solve(kind)? };
    if first.judgement.verdict == Verdict::Recovered {
        return Ok(first);
    }
    // Frames that are sparse as they stand, such as hot pixels, fit the periodic model with no filter.
    let holds_up = |other: &Solution| {
        let peak = other.common.mean_part().unit().values.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        other.judgement.verdict == Verdict::Recovered && peak < 0.95
    };
    let other = others.into_iter().filter_map(|kind| solve(kind).ok()).find(holds_up);
    Ok(other.map_or(first, |other| Solution {
        chosen_because: Some("it explains the frames, and the likelier kind does not".into()),
        ..other
    }))
}
