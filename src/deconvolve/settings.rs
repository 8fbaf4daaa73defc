//! What blind deconvolution is told.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use super::mgd::Mgd;
use crate::error::{Error, Result, refuse_unused, within};
use crate::frames::Array;

/// The model that frames follow.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
#[derive(Clone, Debug, Default, Serialize)]
pub struct Settings {
    /// The model.
    pub kind: Kind,
    /// Any method but `Auto` means the periodic model.
    pub method: Method,
    /// How the paper's methods run.
    pub mgd: Mgd,
    /// The length of a pulse, or of a burst's blurs, along each axis. It rules out the periodic model.
    pub size: Option<usize>,
    /// A pulse `[channels, ...extent]` found earlier, to apply instead of finding one.
    #[serde(skip)]
    pub common: Option<Array>,
}

impl Settings {
    /// Checks what can be checked without the data, and returns the kind that the settings mean. The job
    /// does so itself.
    ///
    /// # Errors
    /// If a setting is out of range, contradicts another, or would be ignored.
    pub fn validate(&self) -> Result<Kind> {
        within("size", self.size, 1..=4001)?;
        self.mgd.validate()?;
        match self.method {
            Method::Auto => refuse_unused(&self.mgd.given(), "it goes with `method=mgd` or `method=l4`")?,
            Method::L4 => refuse_unused(&[("mu", self.mgd.mu.is_some())], "it goes with `method=mgd`")?,
            Method::Mgd => {}
        }
        let mut kind = self.kind;
        let implied =
            [("method", self.method != Method::Auto, Kind::Periodic), ("common", self.common.is_some(), Kind::Pulses)];
        for (name, _, own) in implied.into_iter().filter(|(_, given, _)| *given) {
            if ![Kind::Auto, own].contains(&kind) {
                return Err(Error::Usage(format!("`{name}` goes only with `kind={own}`")));
            }
            kind = own;
        }
        let sized = [("size", self.size.is_some() && (kind == Kind::Periodic || self.common.is_some()))];
        refuse_unused(&sized, "a periodic filter and a given pulse have their own").map(|()| kind)
    }
}
