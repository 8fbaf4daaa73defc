//! A folder's report lists its run's files, so that the next run can tell them from the user's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::error::Result;
use crate::io::{Outputs, Staged};

/// Adds the `report` to a `folder`, gives all outputs their names, and removes what is left of the run before. Returns the
/// files of that run that stay, because they were changed or are inputs now.
///
/// # Errors
/// If a file cannot be written or removed.
pub fn commit_folder(folder: &Path, mut report: Value, outputs: &mut Outputs) -> Result<Vec<PathBuf>> {
    let (path, files) = (folder.join("report.json"), outputs.sizes()?);
    let earlier = || {
        serde_json::from_value(serde_json::from_slice::<Value>(&std::fs::read(&path).ok()?).ok()?.get("files")?.clone())
            .ok()
    };
    let mut earlier: BTreeMap<String, u64> = earlier().unwrap_or_default();
    earlier
        .retain(|name, _| !files.contains_key(name) && Path::new(name).file_name().is_some_and(|own| own == &**name));
    report["files"] = json!(files);
    outputs.add(Staged::with_bytes(&path, format!("{report:#}\n").as_bytes())?)?;
    outputs.commit()?;
    let mut kept = Vec::new();
    for (path, size) in earlier.into_iter().map(|(name, size)| (folder.join(name), size)) {
        if !outputs.retire(&path, size)? {
            kept.push(path);
        }
    }
    Ok(kept)
}
