//! Files that appear under their names whole, or not at all.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::error::{At, Error, Result};

/// The hidden names of the files that are staged now.
fn hidden() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static HIDDEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    HIDDEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a name in [`hidden`] for as long as it lives.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        hidden().remove(&self.0);
    }
}

/// A hidden file beside its destination. Dropping it removes it, and leaves any earlier file alone.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
    _listed: Listed,
}

impl Staged {
    /// Begins a file, and makes its folder if need be.
    ///
    /// # Errors
    /// If nothing can be written there.
    pub fn new(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Err(Error::file(path, "it is not a plain file; give the name of a file to write"));
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let mut names = hidden();
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(".unsmear-").make_in(folder, create));
        let file = file.map_err(|cause| {
            Error::file(path, format!("cannot be written ({}); choose another `output`", cause.kind()))
        })?;
        names.insert(file.path().to_owned());
        Ok(Self { _listed: Listed(file.path().to_owned()), file, path: path.to_owned() })
    }

    /// Removes every staged file, and lets no thread begin another while `exit` runs. For a process
    /// that is about to end without dropping them.
    pub fn abandon_all<T>(exit: impl FnOnce() -> T) -> T {
        let names = hidden();
        names.iter().for_each(|name| drop(std::fs::remove_file(name)));
        exit()
    }

    /// A whole file with these bytes.
    ///
    /// # Errors
    /// If they cannot be written there.
    pub fn with_bytes(path: &Path, bytes: &[u8]) -> Result<Self> {
        let mut staged = Self::new(path)?;
        staged.file.as_file_mut().write_all(bytes).at(path)?;
        Ok(staged)
    }

    /// The destination.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn handle(&self) -> Result<File> {
        self.file.as_file().try_clone().at(&self.path)
    }

    /// Gives the file its name, in place of any earlier one.
    ///
    /// # Errors
    /// If it cannot be renamed.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.path).map(drop).at(&self.path)
    }
}
