//! The list of figures.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::reproduction::{Effort, Reproduction};
use crate::context::Context;
use crate::error::{Result, within};

/// A figure of one of the papers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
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

impl Experiment {
    /// Whether its numbers are means over trials.
    pub fn has_trials(self) -> bool {
        !matches!(self, Self::SphereLandscape | Self::ImageRecovery | Self::LatentLandscape | Self::DigitGrid)
    }

    /// Runs the experiment. The same seed gives the same numbers, but for times.
    ///
    /// # Errors
    /// If the number of trials is out of range, or the job is cancelled.
    pub fn run(self, effort: Effort, context: &Context) -> Result<Reproduction> {
        within("trials", effort.trials, 1..=10_000)?;
        let run = match self {
            Self::SphereLandscape => super::sphere_landscape::run,
            Self::SphereConvergence => super::sphere_convergence::run,
            Self::SuccessRates => super::success_rates::run,
            Self::ImageRecovery => super::image_recovery::run,
            Self::LatentLandscape => super::latent_landscape::run,
            Self::DigitGrid => super::digit_grid::run,
            Self::SyntheticRate => super::synthetic_rate::run,
            Self::LearnedRate => super::learned_rate::run,
            Self::HourglassRate => super::hourglass_rate::run,
            Self::SensingRate => super::sensing_rate::run,
        };
        run(effort, context)
    }
}
