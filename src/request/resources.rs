//! The options of every job: where it runs, and with what.

use std::sync::Arc;

use rayon::ThreadPoolBuilder;
use serde::Deserialize;

use crate::compute::Backend;
use crate::context::{Context, Progress};
use crate::error::{Result, within};

/// What a job may use.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// Where to compute.
    pub backend: Backend,
    /// By default one for each core.
    pub threads: Option<usize>,
    /// [`Context::memory`], in megabytes.
    pub memory: Option<u32>,
    /// Of all random draws.
    pub seed: u64,
}

impl Resources {
    /// The pool to run in.
    ///
    /// # Errors
    /// If the number of threads is out of range.
    pub fn threads(&self) -> Result<ThreadPoolBuilder> {
        within("threads", self.threads, 1..=1024)
            .map(|()| ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0)))
    }

    /// Opens the backend.
    ///
    /// # Errors
    /// As [`Backend::open`].
    pub fn context(&self, progress: Arc<dyn Progress>) -> Result<Context> {
        let usual = Context::on(self.backend.open()?);
        let memory = self.memory.map_or(usual.memory, |megabytes| (megabytes as usize) << 20);
        Ok(Context { seed: self.seed, memory, progress, ..usual })
    }
}
