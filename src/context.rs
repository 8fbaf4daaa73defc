//! What every job is given besides its data.

use std::sync::Arc;

use burn::tensor::Device;
use rand::{RngExt, SeedableRng};

use crate::compute::on_cpu;
use crate::error::{Error, Result};

/// The random number generator behind every draw. Its sequence is the same on all platforms.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// Watches a job, and may cancel it. Solvers never print; they report here.
pub trait Progress: Send + Sync {
    /// A stage of `steps` steps begins.
    fn begin(&self, _stage: &str, _steps: usize) {}
    /// The current stage is `steps` further on.
    fn advance(&self, _steps: usize) {}
    /// Something that a person who is waiting would like to read now.
    fn note(&self, _line: &str) {}
    /// Asked between iterations, from any thread. Once it is true, the job ends with [`Error::Cancelled`].
    fn cancelled(&self) -> bool {
        false
    }
}

/// Ignores all progress.
impl Progress for () {}

/// Hears nothing, but passes a cancellation on.
struct Muted(Arc<dyn Progress>);

impl Progress for Muted {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}

/// Where a job runs, its seed, its memory and who watches it.
#[derive(Clone)]
pub struct Context {
    /// See [`Backend::open`](crate::compute::Backend::open).
    pub device: Device,
    /// Equal seeds give equal results.
    pub seed: u64,
    /// Bytes that may be spent on keeping data at hand instead of reading it again.
    pub memory: usize,
    /// The observer.
    pub progress: Arc<dyn Progress>,
}

impl Context {
    /// Seed 0, no observer, and a budget of 192 MB on the CPU or 1 GB on a GPU.
    pub fn on(device: Device) -> Self {
        let memory = if on_cpu(&device) { 192 << 20 } else { 1 << 30 };
        Self { device, seed: 0, memory, progress: Arc::new(()) }
    }

    /// The `stream`-th of this seed's independent generators. Drawing each part of a job from its
    /// own stream makes the result independent of the number of threads.
    pub fn random(&self, stream: usize) -> Random {
        let golden_ratio = 0x9E37_79B9_7F4A_7C15;
        Random::seed_from_u64(self.seed.wrapping_mul(golden_ratio).rotate_left(32) ^ stream as u64)
    }

    /// The same context with another seed, for a job within a job. That can be cancelled, but reports nothing.
    #[must_use]
    pub fn inner(&self, index: usize) -> Self {
        Self { seed: self.random(index).random(), progress: Arc::new(Muted(self.progress.clone())), ..self.clone() }
    }

    /// Lets the observer cancel the job.
    pub(crate) fn proceed(&self) -> Result<()> {
        if self.progress.cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Tells the observer that the stage is `steps` further on, and lets it cancel the job.
    pub(crate) fn advance(&self, steps: usize) -> Result<()> {
        self.progress.advance(steps);
        self.proceed()
    }
}

impl Default for Context {
    /// [`Context::on`] the CPU.
    fn default() -> Self {
        Self::on(Device::flex())
    }
}
