//! The one training loop, on burn-train's `Learner`.

use std::ops::Range;
use std::sync::Arc;

use burn::lr_scheduler::{LrScheduler, LrSchedulerRecord};
use burn::module::{Module, ModuleDisplay};
use burn::optim::{GradientsAccumulator, LearningRate, Optimizer};
use burn::tensor::{ExecutionError, Tensor};
use burn_train::{InferenceStep, ItemLazy, Learner, TrainOutput, TrainStep};

use super::resumable::Resumable;
use super::snapshot::{Epoch, Stage};
use crate::compute::modules::{value_and_module_gradient, weights, with_weights};
use crate::compute::{lanes, map_parts, ranges, scalar};
use crate::context::{Context, Random};
use crate::error::{Result, require};

/// The learning rate rises over this share of a run, while the optimiser learns the gradient's size.
const WARM_UP: f64 = 0.05;

/// The loss of some examples, as a function of the network.
pub type Loss<N> = Box<dyn Fn(&N) -> Tensor<1> + Send + Sync>;

/// Makes the summed loss of an epoch's examples with these numbers.
pub type Examples<'a, N> = Box<dyn Fn(Range<usize>) -> Result<Loss<N>> + Send + Sync + 'a>;

/// Some examples' loss.
pub struct Scored<N> {
    pub loss: Loss<N>,
    /// What it is for a network that has learnt nothing, `[1]`.
    pub baseline: Tensor<1>,
}

/// How long and how fast to learn.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub epochs: usize,
    /// Steps in each epoch.
    pub steps: usize,
    /// Examples in each step.
    pub batch: usize,
    /// The fewest examples that are worth a thread's own copy of the gradient.
    pub share: usize,
    /// The highest learning rate.
    pub rate: f64,
}

/// A network, and what it learns from.
pub trait Task: Sync {
    const NAME: &'static str;
    type Network: Module + ModuleDisplay + Sync + 'static;

    fn schedule(&self) -> Schedule;
    fn optimiser(&self) -> impl Optimizer;
    /// The network before training.
    fn network(&self, random: &mut Random, context: &Context) -> Self::Network;
    /// One epoch's examples. All their randomness comes from this context.
    fn examples(&self, context: Context) -> Examples<'_, Self::Network>;
    /// The mean loss of examples that are never trained on.
    fn validation(&self, context: &Context) -> Result<Scored<Self::Network>>;
}

/// A trained network.
pub struct Fitted<N> {
    pub network: N,
    pub curve: Vec<Epoch>,
    /// The epochs of that which an earlier run did.
    pub resumed: usize,
    /// The last validation loss over the baseline.
    pub relative_loss: f32,
}

/// Trains from where `stage` left off, calling `save` after every epoch.
///
/// A stage holds the optimiser's state beside the weights, and an epoch's examples come from its own seed.
/// So a resumed run ends exactly where an unbroken one would.
pub fn fit<T: Task>(
    task: &T,
    stage: Stage,
    save: &mut dyn FnMut(Stage) -> Result<()>,
    context: &Context,
) -> Result<Fitted<T::Network>> {
    let (schedule, device) = (task.schedule(), &context.device);
    let mut network = task.network(&mut context.random(0), context);
    let Stage { weights: saved, optimiser, mut curve } = stage;
    if !curve.is_empty() {
        network = with_weights(network, saved);
    }
    let (optimiser, resumed) = (Resumable::new(task.optimiser(), optimiser), curve.len());
    let rates = Triangle { schedule, step: resumed * schedule.steps };
    let mut learner = Learner::new(Model { network }.train(), optimiser.clone().into(), rates);
    let validation = task.validation(context)?;
    let held_out = Arc::new(validation.loss);

    context.progress.begin(T::NAME, schedule.epochs * schedule.steps);
    context.progress.advance(resumed * schedule.steps);
    let shares = ranges(schedule.batch, schedule.batch.div_ceil(lanes(device)).max(schedule.share));
    for epoch in resumed + 1..=schedule.epochs {
        let (examples, mut total) = (task.examples(context.inner(epoch)), Tensor::zeros([1], device));
        for first in (0..schedule.steps).map(|step| step * schedule.batch) {
            let batch = map_parts(device, &shares, |share| examples(first + share.start..first + share.end));
            let output = learner.train_step(batch.into_iter().collect::<Result<_>>()?);
            learner.lr_step();
            learner.optimizer_step(output.grads);
            total = total + output.item.0;
            context.advance(1)?;
        }
        let model = learner.model().valid();
        let training = scalar(total) / (schedule.steps * schedule.batch) as f32;
        let validation = scalar(InferenceStep::step(&model, held_out.clone()).0);
        require!(
            (training + validation).is_finite(),
            "training diverged in epoch {epoch}; look for wild values in the data"
        );
        let (name, epochs) = (T::NAME, schedule.epochs);
        context.progress.note(&format!(
            "{name}, epoch {epoch}/{epochs}: training loss {training:.3e}, validation loss {validation:.3e}"
        ));
        curve.push(Epoch { training, validation });
        save(Stage { weights: weights(&model), optimiser: optimiser.save(), curve: curve.clone() })?;
    }
    let relative_loss = curve[curve.len() - 1].validation / scalar(validation.baseline);
    Ok(Fitted { network: learner.model().valid().network, curve, resumed, relative_loss })
}

/// Any of our networks, with burn-train's two steps.
#[derive(Module, Debug)]
struct Model<N> {
    network: N,
}

/// A loss that is still on the device.
struct Measured(Tensor<1>);

impl ItemLazy for Measured {
    fn sync(self) -> std::result::Result<Self, ExecutionError> {
        Ok(self)
    }
}

impl<N: Module + Sync + 'static> TrainStep for Model<N> {
    /// A batch, in one share for each thread.
    type Input = Vec<Loss<N>>;
    type Output = Measured;

    fn step(&self, shares: Vec<Loss<N>>) -> TrainOutput<Measured> {
        let device = self.network.devices()[0].clone().without_autodiff();
        let (mut gradient, mut total) = (GradientsAccumulator::new(), Vec::new());
        for (loss, own) in map_parts(&device, &shares, |loss| value_and_module_gradient(&self.network, loss)) {
            gradient.accumulate(&self.network, own);
            total.push(loss);
        }
        TrainOutput { grads: gradient.grads(), item: Measured(Tensor::cat(total, 0).sum()) }
    }
}

impl<N: 'static> InferenceStep for Model<N> {
    type Input = Arc<Loss<N>>;
    type Output = Measured;

    fn step(&self, loss: Self::Input) -> Measured {
        Measured(loss(&self.network))
    }
}

/// A learning rate that rises over the [`WARM_UP`], and then falls evenly to zero.
#[derive(Clone)]
struct Triangle {
    schedule: Schedule,
    step: usize,
}

impl LrScheduler for Triangle {
    fn step(&mut self) -> LearningRate {
        let Schedule { epochs, steps, rate, .. } = self.schedule;
        let done = (self.step as f64 + 0.5) / (epochs * steps) as f64;
        self.step += 1;
        rate * (done / WARM_UP).min(1.0 - done)
    }

    fn to_record(&self) -> LrSchedulerRecord {
        LrSchedulerRecord::new().with_scalar("step", self.step as u64)
    }

    fn load_record(&mut self, record: LrSchedulerRecord) {
        self.step = record.scalar::<u64>("step").map_or(self.step, |step| step as usize);
    }
}
