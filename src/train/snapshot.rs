//! The state of an unfinished run, from which it can go on.

use serde::{Deserialize, Serialize};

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

/// One network's weights, and the epochs that led to them.
#[derive(Clone, Default)]
pub(super) struct Stage {
    pub weights: Vec<Array>,
    pub curve: Vec<Epoch>,
}

/// A generator's stage and a refiner's.
#[derive(Default)]
pub(super) struct Snapshot {
    /// Everything that decides the run's course. Only an equal run may use the snapshot.
    pub run: String,
    pub stages: [Stage; 2],
}

impl Snapshot {
    /// The snapshot in `bytes` if it is whole and of this `run`, and otherwise an empty one.
    pub fn resume(bytes: Option<&[u8]>, run: String) -> Self {
        let read = || {
            let mut file = Tensors::parse(bytes?).ok().filter(|file| file.metadata.get("run") == Some(&run))?;
            let mut curves: [Vec<Epoch>; 2] = serde_json::from_str(file.metadata.get("curves")?).ok()?;
            Some([0, 1].map(|stage| Stage {
                weights: (0..).map_while(|i| file.arrays.remove(&format!("{stage}.{i}"))).collect(),
                curve: std::mem::take(&mut curves[stage]),
            }))
        };
        Self { stages: read().unwrap_or_default(), run }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = Tensors::default();
        for (stage, Stage { weights, .. }) in self.stages.iter().enumerate() {
            file.arrays.extend(weights.iter().enumerate().map(|(i, weight)| (format!("{stage}.{i}"), weight.clone())));
        }
        let curves = serde_json::json!(self.stages.each_ref().map(|stage| &stage.curve));
        file.metadata.extend([("run".into(), self.run.clone()), ("curves".into(), curves.to_string())]);
        file.to_bytes(|_| false)
    }
}
