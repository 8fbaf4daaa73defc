//! Every experiment of both papers, computed with the papers' algorithms. One file per figure.

mod digit_grid;
mod hourglass_rate;
mod image_recovery;
mod latent_landscape;
mod learned_rate;
mod literal;
mod sensing_rate;
mod sphere_convergence;
mod sphere_landscape;
mod success_rates;
mod synthetic_rate;

use crate::Context;
use crate::error::Result;
use crate::plot::Figure;

/// A figure of one of the papers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Experiment {
    /// Shi & Chi, Fig. 1: the loss over the sphere
    SphereLandscape,
    /// Fig. 2: error against iteration
    SphereConvergence,
    /// Fig. 3: success of log-cosh and ℓ4
    SuccessRates,
    /// Fig. 4: a photograph from 1,000 frames
    ImageRecovery,
    /// Heckel et al., Fig. 1: the loss of a random generator
    LatentLandscape,
    /// Fig. 3: digits at rising noise
    DigitGrid,
    /// Fig. 4, left and middle: error with a random generator
    SyntheticRate,
    /// Fig. 4, right: error with a learned generator
    LearnedRate,
    /// Proposition 1: the noise that passes an hourglass
    HourglassRate,
    /// §6: error against the number of measurements
    SensingRate,
}

/// How much work to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// Trials behind each number; by default the experiment's own.
    pub trials: Option<usize>,
    /// Whether to use fewer trials, coarser grids and smaller pictures.
    pub quick: bool,
}

impl Effort {
    fn pick<T>(self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    fn trials(self, full: usize, quick: usize) -> usize {
        self.trials.unwrap_or(self.pick(full, quick))
    }
}

/// A figure and its numbers.
pub struct Reproduction {
    /// The picture.
    pub figure: Figure,
    /// The names of the table's columns.
    pub columns: &'static [&'static str],
    /// The table's rows.
    pub rows: Vec<Vec<String>>,
}

/// A row of a table.
macro_rules! row {
    ($($cell:expr),+) => { vec![$($cell.to_string()),+] };
}
use row;

impl Experiment {
    /// Runs the experiment. The same seed gives the same numbers, but for times.
    ///
    /// # Errors
    /// None are expected: the data is all made here.
    pub fn run(self, effort: Effort, context: &Context) -> Result<Reproduction> {
        let run = match self {
            Self::SphereLandscape => sphere_landscape::run,
            Self::SphereConvergence => sphere_convergence::run,
            Self::SuccessRates => success_rates::run,
            Self::ImageRecovery => image_recovery::run,
            Self::LatentLandscape => latent_landscape::run,
            Self::DigitGrid => digit_grid::run,
            Self::SyntheticRate => synthetic_rate::run,
            Self::LearnedRate => learned_rate::run,
            Self::HourglassRate => hourglass_rate::run,
            Self::SensingRate => sensing_rate::run,
        };
        run(effort, context)
    }
}
