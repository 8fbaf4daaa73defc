//! The few files of a long list that are held open.

use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Result;

/// Opening a long stack takes as long as reading hundreds of its frames. Threads may be on both sides of a join, and each
/// channel may have a file of its own.
const HELD: usize = 6;

/// Those that were used last, by number.
pub struct Recent<T>(Mutex<Vec<(usize, Arc<T>)>>);

impl<T> Recent<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, number: usize, open: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match held.iter().position(|(own, _)| *own == number) {
            Some(place) => held.remove(place).1,
            None => Arc::new(open()?),
        };
        held.insert(0, (number, file.clone()));
        held.truncate(HELD);
        Ok(file)
    }
}
