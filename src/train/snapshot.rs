//! The state of an unfinished run, from which it can go on.

use serde::{Deserialize, Serialize};

use super::resumable::SavedState;
use crate::frames::Array;
use crate::prior::tensors::Tensors;

/// The mean losses of one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Over the examples that were trained on, as they came.
    pub training: f32,
    /// Over held-out examples, at the epoch's end.
    pub validation: f32,
}

/// One network's weights, its optimiser's state, and the epochs that led to them.
#[derive(Clone, Default)]
pub struct Stage {
    pub weights: Vec<Array>,
    pub optimiser: SavedState,
    pub curve: Vec<Epoch>,
}

/// The stages of a run's one or two networks.
#[derive(Default)]
pub struct Snapshot {
    /// Everything that decides the run's course. Only an equal run may use the snapshot.
    pub run: String,
    pub stages: [Stage; 2],
}

impl Snapshot {
    /// The snapshot in `bytes` if it is whole and of this `run`, and otherwise an empty one.
    pub fn resume(bytes: Option<&[u8]>, run: String) -> Self {
        let read = || {
            let mut file = Tensors::parse(bytes?).ok().filter(|file| file.metadata.get("run") == Some(&run))?;
            let mut stage = |stage: usize| {
                let (curve, counters) = serde_json::from_str(file.metadata.get(&stage.to_string())?).ok()?;
                let weights = (0..).map_while(|i| file.arrays.remove(&format!("{stage}.weight.{i}"))).collect();
                let prefix = format!("{stage}.optimiser.");
                let own =
                    |(name, array): (&String, &Array)| Some((name.strip_prefix(&prefix)?.to_owned(), array.clone()));
                Some(Stage {
                    weights,
                    optimiser: SavedState { arrays: file.arrays.iter().filter_map(own).collect(), counters },
                    curve,
                })
            };
            Some([stage(0)?, stage(1)?])
        };
        Self { stages: read().unwrap_or_default(), run }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Tensors::default();
        file.metadata.insert("run".into(), self.run.clone());
        for (stage, Stage { weights, optimiser, curve }) in self.stages.iter().enumerate() {
            file.arrays
                .extend(weights.iter().enumerate().map(|(i, weight)| (format!("{stage}.weight.{i}"), weight.clone())));
            file.arrays.extend(
                optimiser.arrays.iter().map(|(name, array)| (format!("{stage}.optimiser.{name}"), array.clone())),
            );
            file.metadata.insert(stage.to_string(), serde_json::json!([curve, optimiser.counters]).to_string());
        }
        file.to_bytes(|_| false)
    }
}
