//! An optimiser whose state can be saved in mid-run.
//!
//! burn-train's `Learner` keeps its optimiser to itself, and burn loads an optimiser's record onto the default
//! device, which is a GPU whether or not there is one. So the states are held here, beside the learner.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::optim::{LearningRate, Optimizer, RecordState, StateSink, StateSource};
use burn::tensor::{Device, Tensor, TensorData};

use crate::frames::{Array, ArrayExt};

/// An optimiser's state for every weight, by name.
#[derive(Clone, Default)]
pub struct SavedState {
    pub arrays: BTreeMap<String, Array>,
    pub counters: BTreeMap<String, usize>,
}

/// Any optimiser. Its clones share their state.
#[derive(Clone)]
pub struct Resumable<O> {
    optimiser: O,
    states: Arc<Mutex<States>>,
}

struct States {
    /// Of each weight, in the order in which a module's are visited.
    live: Vec<Option<Box<dyn State>>>,
    /// Those of an earlier run that are not yet taken up.
    saved: StateSource,
}

trait State: Any + Send {
    fn save(&self, name: &str, sink: &mut StateSink);
}

impl<T: RecordState> State for T {
    fn save(&self, name: &str, sink: &mut StateSink) {
        self.state_flatten(name, sink);
    }
}

/// What burn holds for a weight: where its state is.
#[derive(Clone)]
pub struct Slot {
    index: usize,
}

impl RecordState for Slot {
    fn state_flatten(&self, name: &str, sink: &mut StateSink) {
        sink.push_scalar(name, "index", self.index.into());
    }

    fn state_unflatten(name: &str, source: &mut StateSource, _: &Device) -> Option<Self> {
        Some(Self { index: source.take_scalar(name, "index")?.try_into().ok()? })
    }
}

impl<O> Resumable<O> {
    /// Goes on from a `saved` state, which may be empty.
    pub fn new(optimiser: O, saved: SavedState) -> Self {
        let mut source =
            StateSource::new(saved.counters.into_iter().map(|(name, count)| (name, count.into())).collect());
        for (name, array) in saved.arrays {
            let shape = array.shape().to_vec();
            source.insert_tensor(name, TensorData::new(array.into_values(), shape));
        }
        Self { optimiser, states: Arc::new(Mutex::new(States { live: Vec::new(), saved: source })) }
    }

    pub fn save(&self) -> SavedState {
        let mut sink = StateSink::default();
        for (index, state) in self.states().live.iter().enumerate() {
            state.iter().for_each(|state| state.save(&index.to_string(), &mut sink));
        }
        let array =
            |data: TensorData| Array::new(&data.shape().to_vec(), data.try_into_vec().expect("states hold f32"));
        let counter = |scalar| usize::try_from(scalar).expect("our optimisers' scalars count steps");
        SavedState {
            arrays: sink.tensors.into_iter().map(|(name, data)| (name, array(data))).collect(),
            counters: sink.scalars.into_iter().map(|(name, scalar)| (name, counter(scalar))).collect(),
        }
    }

    fn states(&self) -> MutexGuard<'_, States> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<O: Optimizer> Optimizer for Resumable<O> {
    type State<const D: usize> = Slot;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        slot: Option<Slot>,
    ) -> (Tensor<D>, Option<Slot>) {
        let mut states = self.states();
        let (index, state) = if let Some(Slot { index }) = slot {
            let state = states.live[index].take().map(|state| state as Box<dyn Any>);
            (index, state.map(|state| *state.downcast().expect("a weight keeps its rank")))
        } else {
            let index = states.live.len();
            states.live.push(None);
            (index, RecordState::state_unflatten(&index.to_string(), &mut states.saved, &gradient.device()))
        };
        let (weights, state) = self.optimiser.step(rate, weights, gradient, state);
        states.live[index] = state.map(|state| Box::new(state) as Box<dyn State>);
        (weights, Some(Slot { index }))
    }

    fn to_device<const D: usize>(slot: Slot, _: &Device) -> Slot {
        slot
    }
}
