//! A job's output files, which appear together at its end and never in an input's place.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::output::{Output, stage_array};
use super::staged::Staged;
use crate::error::{At, Error, Result};
use crate::frames::{Array, ArrayExt, Depth, Layout};

/// Files that are staged. Every method fails if a file may not or cannot be written.
pub struct Outputs {
    inputs: Arc<HashSet<PathBuf>>,
    staged: Vec<Staged>,
    written: Vec<PathBuf>,
}

impl Outputs {
    /// For a job that reads these files.
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let inputs = inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { inputs: Arc::new(inputs), staged: Vec::new(), written: Vec::new() }
    }

    /// For a part of the job whose files appear by themselves.
    #[must_use]
    pub fn part(&self) -> Self {
        Self { inputs: self.inputs.clone(), staged: Vec::new(), written: Vec::new() }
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

    /// As [`reserve`](Self::reserve) for each, and checks that no two are one file.
    pub fn reserve_all<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let mut seen = HashSet::new();
        for path in paths {
            self.reserve(path)?;
            // Some file systems ignore the case of letters.
            let folder =
                std::path::absolute(path).and_then(|path| path.parent().unwrap_or(&path).canonicalize()).at(path)?;
            if !seen.insert((folder, path.file_name().unwrap_or_default().to_string_lossy().to_lowercase())) {
                return Err(Error::Usage(format!(
                    "{} is named for two outputs; give `output`, `preview` and `latents` each their own",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// The name and the size of each file that is staged.
    pub fn sizes(&self) -> Result<BTreeMap<String, u64>> {
        let name = |staged: &Staged| staged.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.staged
            .iter()
            .map(|staged| Ok((name(staged), staged.handle()?.metadata().at(staged.path())?.len())))
            .collect()
    }

    /// Removes an earlier run's file, unless it is an input now or is no longer of the `size` that it was written with.
    /// Returns whether it is gone.
    pub fn retire(&self, path: &Path, size: u64) -> Result<bool> {
        let Ok(found) = path.symlink_metadata() else { return Ok(true) };
        let ours = found.is_file() && found.len() == size && !self.inputs.contains(&path.canonicalize().at(path)?);
        if ours { std::fs::remove_file(path).at(path).map(|()| true) } else { Ok(false) }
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
