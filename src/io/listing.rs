//! The files that a user means, in the order in which they were recorded.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use super::format::Format;
use super::names::some_of;
use crate::error::{At, Error, Result};

/// Formats whose files may be read together.
const FAMILIES: [&[Format]; 6] = [
    &[Format::Wav],
    &[Format::Csv, Format::Tsv],
    &[Format::Segy],
    &[Format::Hdf5],
    &[Format::Npy, Format::Npz],
    &[Format::Tiff, Format::Png, Format::Jpeg],
];

/// Paths, with each folder replaced by what it holds.
#[derive(Default)]
pub struct Listing {
    /// Of a folder's files, those of its commonest kind.
    pub files: Vec<PathBuf>,
    /// The rest of what it holds, but for what is hidden.
    pub skipped: Vec<PathBuf>,
}

impl Listing {
    /// A folder's files are put in natural order. So are paths that are given as a shell sorts them.
    ///
    /// # Errors
    /// If a folder cannot be listed or holds nothing that we read.
    pub fn of(paths: &[PathBuf]) -> Result<Self> {
        let (mut paths, mut listing) = (paths.to_vec(), Self::default());
        // Shells compare bytes or, in most languages, only letters and digits.
        let letters =
            |path: &PathBuf| path.to_string_lossy().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        if paths.is_sorted_by_key(|path| path.as_os_str()) || paths.is_sorted_by_key(letters) {
            paths.sort_by(|a, b| natural(a, b));
        }
        for path in paths {
            if path.is_dir() { listing.add_folder(&path)? } else { listing.files.push(path) }
        }
        Ok(listing)
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let entries = folder.read_dir().at(folder)?.map(|entry| Ok(entry.at(folder)?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
        paths.sort_by(|a, b| natural(a, b));
        let is_of =
            |family: &[Format], path: &Path| path.is_file() && Format::of(path).is_ok_and(|own| family.contains(&own));
        let commonest =
            FAMILIES.into_iter().max_by_key(|family| paths.iter().filter(|path| is_of(family, path)).count());
        let (files, skipped): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| is_of(commonest.unwrap_or_default(), path));
        if files.is_empty() {
            let unread = skipped.iter().filter(|path| path.is_file()).find_map(|path| Format::of(path).err());
            return Err(unread.unwrap_or_else(|| Error::file(folder, "the folder holds no files")));
        }
        self.files.extend(files);
        self.skipped.extend(skipped);
        Ok(())
    }

    /// What was skipped, in words.
    pub fn remark(&self) -> Option<String> {
        let names = some_of(self.skipped.iter().map(|path| path.display().to_string()));
        (!self.skipped.is_empty()).then(|| format!("skipped {names}"))
    }
}

/// 2 comes before 10, and `movie.tif` before `movie-1.tif`, `movie_1.ome.tif` and `movie (2).tif`.
fn natural(a: &Path, b: &Path) -> Ordering {
    let stem = |path: &Path| {
        let stem = path.with_extension("").to_string_lossy().to_lowercase();
        stem.strip_suffix(".ome").unwrap_or(&stem).to_owned()
    };
    natord::compare(&stem(a), &stem(b)).then_with(|| a.cmp(b))
}
