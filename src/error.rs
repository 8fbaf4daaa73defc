//! The library's one error type.

use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Why a job could not run. A job that ran and doubts its own result is not an error.
///
/// A message names a setting in backticks, as `` `size` `` or `` `kind=pulses` ``, so that each front end
/// can spell it in its own way.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written, or holds something unusable.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong, and where possible what to do.
        cause: String,
    },
    /// The data does not suit the job. Solvers know no file names; see [`Error::about`].
    #[error("{0}")]
    Data(String),
    /// A setting is out of range, contradicts another, or would be ignored.
    #[error("{0}")]
    Usage(String),
    /// The chosen backend cannot run here.
    #[error("{0}")]
    Backend(String),
    /// The observer asked for the job to stop.
    #[error("the job was cancelled")]
    Cancelled,
}

/// A result whose error is an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error about the file at `path`.
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }

    /// Names the file that unsuitable data came from. Other errors are left as they are.
    #[must_use]
    pub fn about(self, path: &Path) -> Self {
        match self {
            Self::Data(cause) => Self::file(path, cause),
            other => other,
        }
    }
}

/// Attaches a file's name to another library's error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> At<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}

/// Returns an [`Error::Data`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Data(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Refuses a setting that was given outside this range.
pub(crate) fn within<T: PartialOrd + Debug>(name: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<()> {
    match value.filter(|value| !range.contains(value)) {
        Some(value) => Err(Error::Usage(format!(
            "`{name}` is {value:?}; give a number from {:?} to {:?}",
            range.start(),
            range.end()
        ))),
        None => Ok(()),
    }
}

/// Refuses the first of these settings, by name, that was given; `because` says why it would be ignored.
///
/// # Errors
/// If any was given.
pub fn refuse_unused(settings: &[(&str, bool)], because: &str) -> Result<()> {
    match settings.iter().find(|(_, given)| *given) {
        Some((name, _)) => Err(Error::Usage(format!("`{name}` would be ignored: {because}"))),
        None => Ok(()),
    }
}

/// A `message` with each setting that it names as a front end would write it, given its name and any value.
pub fn spell(message: &str, write: impl Fn(&str, Option<&str>) -> String) -> String {
    let is_setting =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_=".contains(c));
    let (mut spelt, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once('`') {
        match after.split_once('`').filter(|(inside, _)| is_setting(inside)) {
            Some((setting, tail)) => {
                spelt += &format!(
                    "{before}{}",
                    setting
                        .split_once('=')
                        .map_or_else(|| write(setting, None), |(name, value)| write(name, Some(value)))
                );
                rest = tail;
            }
            None => {
                spelt += &format!("{before}`");
                rest = after;
            }
        }
    }
    spelt + rest
}
