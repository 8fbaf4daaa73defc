//! What is known about clean signals: a generator, a refiner, or both, in one file format.

mod builtin;
mod dense;
mod file;
mod generator;
mod refiner;
pub(crate) mod tensors;

pub use builtin::BUILT_IN;
pub use dense::{Dense, Layer};
pub use file::FORMAT_VERSION;
pub use generator::{Generator, Misfit, Samples};
pub use refiner::Refiner;
pub(crate) use refiner::{Hourglass, brightness};

/// A model of clean signals.
#[derive(Clone, Debug)]
pub struct Prior {
    /// What to call it in a report.
    pub name: String,
    /// Maps a few numbers to a whole sample of a fixed shape.
    pub generator: Option<Generator>,
    /// Takes the noise out of pictures of any size or, beside a generator, out of its samples.
    pub refiner: Option<Refiner>,
}
