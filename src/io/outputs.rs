//! A job's output files, which appear together at its end and never in an input's place.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::output::{Output, stage_array};
use super::staged::Staged;
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Depth, Layout};

/// Files that are staged. Every method fails if a file may not or cannot be written.
pub struct Outputs {
    inputs: HashSet<PathBuf>,
    staged: Vec<Staged>,
    written: Vec<PathBuf>,
}

impl Outputs {
    /// For a job that reads these files.
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let inputs = inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { inputs, staged: Vec::new(), written: Vec::new() }
    }

    /// Checks now, before the work, that this file may and can be written.
    pub fn reserve(&self, path: &Path) -> Result<()> {
        // Staging makes the folder, without which a path through it could not be resolved.
        let _probe = Staged::new(path)?;
        if path.canonicalize().is_ok_and(|path| self.inputs.contains(&path)) {
            return Err(Error::file(path, "this is an input, which is never overwritten; choose another `output`"));
        }
        Ok(())
    }

    /// Begins an array; hand it to [`add`](Self::add) when it is finished.
    pub fn begin(&self, path: &Path, layout: &Layout) -> Result<Output> {
        self.reserve(path)?;
        Output::create(path, layout)
    }

    /// Takes a finished file.
    pub fn add(&mut self, staged: Staged) -> Result<()> {
        self.reserve(staged.path())?;
        self.staged.push(staged);
        Ok(())
    }

    /// Stages a whole array.
    pub fn array(&mut self, path: &Path, layout: &Layout, values: &[f32]) -> Result<()> {
        self.add(stage_array(path, layout, values)?)
    }

    /// Stages a picture whose values lie in 0..255.
    pub fn picture(&mut self, path: &Path, picture: &Array) -> Result<()> {
        self.array(path, &Layout { depth: Depth::U8, ..Layout::new(picture.shape()) }, &picture.values())
    }

    /// Gives the files so far their names, and returns those of all that have been written.
    pub fn commit(&mut self) -> Result<&[PathBuf]> {
        for staged in self.staged.drain(..) {
            self.written.push(staged.path().to_owned());
            staged.commit()?;
        }
        Ok(&self.written)
    }
}
