//! The arrays of a file, and what NWB, MATLAB and h5py say of them.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use hdf5_reader::error::{Error, Result};
use hdf5_reader::{Dataset, Datatype, ExternalLinkResolver, FilesystemExternalLinkResolver, Hdf5File, OpenOptions};

use super::value::number;
use crate::frames::Axes;

/// Follows links to files in the same folder. Any other is an error, since it may lead to the main array.
struct Beside(FilesystemExternalLinkResolver);

impl ExternalLinkResolver for Beside {
    fn resolve_external_link(&self, name: &str) -> Result<Option<Hdf5File>> {
        let missing = || {
            Error::InvalidData(format!("it links to {name:?}, which is not beside it; give that file, or `dataset`"))
        };
        self.0.resolve_external_link(name).ok().flatten().ok_or_else(missing).map(Some)
    }
}

pub fn open(path: &Path, options: OpenOptions) -> Result<Hdf5File> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let links = Arc::new(Beside(FilesystemExternalLinkResolver::new(folder)));
    Hdf5File::open_with_options(path, options.with_external_link_resolver(links))
}

pub fn size(dataset: &Dataset) -> u64 {
    dataset.shape().iter().fold(1, |size, &length| size.saturating_mul(length))
}

fn text(dataset: &Dataset, name: &str) -> Vec<String> {
    dataset.attribute(name).and_then(|own| own.read_strings()).unwrap_or_default()
}

/// The path and the size of each array that may be meant, complex ones included. Links may give one two names, or lead in a
/// circle.
pub fn arrays(file: &Hdf5File) -> Result<Vec<(String, u64)>> {
    let (mut found, mut seen, mut queue) =
        (Vec::new(), HashSet::new(), VecDeque::from([(String::new(), file.root_group()?)]));
    while let Some((path, group)) = queue.pop_front() {
        let home = std::ptr::from_ref(group.storage()).addr();
        if !seen.insert((home, group.address())) {
            continue;
        }
        let (groups, datasets) = group.members()?;
        let is_series = group.attribute("neurodata_type").is_ok();
        for own in datasets.iter().filter(|own| own.ndim() > 0 && !(is_series && own.name() == "timestamps")) {
            let numeric = number(own.dtype()).is_some() || matches!(own.dtype(), Datatype::Compound { .. });
            if numeric && text(own, "MATLAB_class") != ["char"] && seen.insert((size(own) as usize, own.address())) {
                found.push((format!("{path}{}", own.name()), size(own)));
            }
        }
        queue.extend(groups.into_iter().map(|own| (format!("{path}{}/", own.name()), own)));
    }
    Ok(found)
}

/// Those of the array with this `name`, if its labels or its NWB type give them. An NWB series has time first, and a
/// microscope's has depth last.
pub fn axes(file: &Hdf5File, name: &str, dataset: &Dataset) -> Option<Axes> {
    let series = || file.group(name.strip_suffix("/data")?).ok()?.attribute("neurodata_type").ok()?.read_string().ok();
    let letters = match (series(), dataset.ndim()) {
        (Some(_), 2) => "XT".into(),
        (Some(kind), 4) if kind.ends_with("PhotonSeries") => "TYXZ".into(),
        _ => text(dataset, "DIMENSION_LABELS").concat(),
    };
    letters.parse().ok().filter(|axes: &Axes| axes.len() == dataset.ndim())
}
