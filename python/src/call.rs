//! One call from Python. The job runs on threads of its own, while the calling thread listens for Ctrl-C and shows progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use unsmear::compute::guarded;
use unsmear::request::Resources;
use unsmear::{Context, Error, Progress, Result, spell};

/// How long Ctrl-C may wait to be noticed.
const PAUSE: Duration = Duration::from_millis(50);

/// The stack that the command's main thread has.
const STACK: usize = 8 << 20;

/// The keywords that say how the input is read, and what is returned.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub axes: Option<String>,
    pub dataset: Option<String>,
    pub full_output: bool,
    /// Whether the input is a Dask array, for which a plan is wanted.
    pub lazy: bool,
}

/// What a job has to work with.
pub struct Call {
    pub context: Context,
    pub reading: Reading,
    pub watcher: Arc<Watcher>,
    keywords: Map<String, Value>,
}

#[derive(Default)]
pub struct Watcher {
    /// The stage's name, and its steps so far and in all.
    stage: Mutex<(String, usize, usize)>,
    /// What Python raised, which ends the job.
    raised: OnceLock<PyErr>,
}

impl Watcher {
    /// Ends the job, and raises this in place of its result.
    pub fn raise(&self, error: PyErr) -> Error {
        drop(self.raised.set(error));
        Error::Cancelled
    }

    fn stage(&self) -> std::sync::MutexGuard<'_, (String, usize, usize)> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Watcher {
    fn begin(&self, stage: &str, steps: usize) {
        *self.stage() = (stage.into(), 0, steps);
    }

    fn advance(&self, steps: usize) {
        self.stage().1 += steps;
    }

    fn cancelled(&self) -> bool {
        self.raised.get().is_some()
    }
}

impl Call {
    /// The keywords that are fields of a `T`.
    pub fn options<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.keywords)
    }
}

fn parse<T: DeserializeOwned>(keywords: &Map<String, Value>) -> Result<T> {
    T::deserialize(keywords).map_err(|cause| {
        let wrong = |(name, value): &(&String, &Value)| {
            T::deserialize(&Map::from_iter([(name.to_string(), (*value).clone())])).is_err()
        };
        let name = keywords.iter().find(wrong).map_or("a keyword", |(name, _)| name);
        let words = [
            ("usize", "a whole number from 0"),
            ("u64", "a whole number from 0"),
            ("u32", "a whole number from 0"),
            ("f32", "a number"),
            ("struct Range", "a slice"),
        ];
        let cause = words.into_iter().fold(cause.to_string(), |cause, (kind, words)| cause.replace(kind, words));
        Error::Usage(format!("`{name}` is wrong: {cause}"))
    })
}

/// A message with each setting that it names as a keyword: `` `kind=pulses` `` as `` `kind="pulses"` ``.
pub fn as_keywords(message: &str) -> String {
    spell(message, |name, value| match value {
        None => format!("`{name}`"),
        Some(value) if value.parse::<f64>().is_ok() => format!("`{name}={value}`"),
        Some(value) => format!("`{name}=\"{value}\"`"),
    })
}

fn raised(error: Error) -> PyErr {
    match error {
        Error::File { path, cause } => PyOSError::new_err(Error::file(&path, as_keywords(&cause)).to_string()),
        other => PyValueError::new_err(as_keywords(&other.to_string())),
    }
}

/// Runs a `job` with these `keywords`, which are JSON. `show` is given the stage and its steps now and then.
pub fn run<T: Send>(keywords: &str, show: &Bound<PyAny>, job: impl FnOnce(&Call) -> Result<T> + Send) -> PyResult<T> {
    let keywords: Map<String, Value> =
        serde_json::from_str(keywords).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    let (resources, watcher, py) =
        (parse::<Resources>(&keywords).map_err(raised)?, Arc::new(Watcher::default()), show.py());
    // A pool that outlived the call would be dead in a process that Python forks.
    let pool = resources
        .threads()
        .map_err(raised)?
        .stack_size(STACK)
        .build()
        .map_err(|cause| PyOSError::new_err(cause.to_string()))?;
    let work = || {
        let context = resources.context(watcher.clone())?;
        job(&Call { context, reading: parse(&keywords)?, watcher: watcher.clone(), keywords })
    };
    let (send, mut receive) = channel();
    let outcome = pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(send.send(catch_unwind(AssertUnwindSafe(|| guarded(work))))));
        loop {
            let receive = &mut receive;
            match py.detach(move || receive.recv_timeout(PAUSE)) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return outcome,
            }
            let stage = watcher.stage().clone();
            if let Err(error) = py.check_signals().and_then(|()| show.call1(stage)) {
                watcher.raise(error);
            }
        }
    });
    match (watcher.raised.get(), outcome) {
        (Some(error), _) => Err(error.clone_ref(py)),
        (_, Ok(Ok(result))) => result.map_err(raised),
        _ => Err(PyRuntimeError::new_err(
            "unsmear met a fault of its own, which it describes on the standard error stream",
        )),
    }
}
