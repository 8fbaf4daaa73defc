//! The one training loop, on burn-train's `Learner`.

use std::ops::Range;

use burn::lr_scheduler::{LrScheduler, LrSchedulerRecord};
use burn::module::{Module, Param};
use burn::optim::{GradientsParams, LearningRate, ModuleOptimizer};
use burn::tensor::Tensor;
use burn_train::{InferenceStep, ItemLazy, Learner, TrainOutput, TrainStep};

use super::snapshot::{Epoch, Stage};
use crate::compute::{lanes, map_parts, ranges, rows, scalar, value_and_gradients, values};
use crate::error::{Result, require};
use crate::frames::Array;
use crate::{Context, Random};

/// The summed loss of some examples, as a function of the weights.
pub type Loss = Box<dyn Fn(&[Tensor<2>]) -> Tensor<1> + Send + Sync>;

/// Makes the loss of an epoch's examples with these numbers.
pub type Examples<'a> = Box<dyn Fn(Range<usize>) -> Result<Loss> + Send + Sync + 'a>;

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

/// A model, and what it learns from.
pub trait Lesson: Sync {
    fn name(&self) -> &'static str;
    fn schedule(&self) -> Schedule;
    fn optimiser(&self) -> ModuleOptimizer;
    fn initial_weights(&self, random: &mut Random) -> Vec<Array>;
    /// One epoch's examples. All their randomness comes from this context.
    fn examples(&self, context: Context) -> Examples<'_>;
    /// The mean loss of examples that are never trained on.
    fn validation(&self, context: &Context) -> Result<Loss>;
}

/// Trains from where `stage` left off, calling `save` after every epoch, and returns the weights.
///
/// An epoch depends only on the weights before it: the optimiser starts afresh, and the examples
/// come from the epoch's own seed. So a resumed run ends exactly where an unbroken one would.
pub fn fit(
    lesson: &dyn Lesson,
    stage: &mut Stage,
    save: &mut dyn FnMut(&Stage) -> Result<()>,
    context: &Context,
) -> Result<Vec<Tensor<2>>> {
    let (schedule, device) = (lesson.schedule(), &context.device);
    if stage.weights.is_empty() {
        stage.weights = lesson.initial_weights(&mut context.random(0));
    }
    let weights = stage.weights.iter().map(|weight| Param::from_tensor(rows(weight.clone(), device).autodiff()));
    let mut student = Student { weights: weights.collect() };
    context.progress.begin(lesson.name(), schedule.epochs * schedule.steps);
    context.progress.advance(stage.curve.len() * schedule.steps);
    let shares = ranges(schedule.batch, schedule.batch.div_ceil(lanes(device)).max(schedule.share));
    for epoch in stage.curve.len()..schedule.epochs {
        let examples = lesson.examples(context.inner(epoch + 1));
        let cycle = Cycle { schedule, step: epoch * schedule.steps };
        let mut learner = Learner::new(student, lesson.optimiser(), cycle);
        let mut total = Tensor::zeros([1], device);
        for first in (0..schedule.steps).map(|step| step * schedule.batch) {
            let batch = map_parts(device, &shares, |share| examples(first + share.start..first + share.end));
            let output = learner.train_step(batch.into_iter().collect::<Result<_>>()?);
            learner.lr_step();
            learner.optimizer_step(output.grads);
            total = total + output.item.0;
            context.progress.advance(1);
        }
        student = learner.model();
        let training = scalar(total) / (schedule.steps * schedule.batch) as f32;
        let validation = scalar(InferenceStep::step(&student, lesson.validation(context)?).0);
        require!(validation.is_finite(), "training diverged in epoch {}; look for wild values in the data", epoch + 1);
        context.progress.note(&format!(
            "{}, epoch {}/{}: training loss {training:.5}, validation loss {validation:.5}",
            lesson.name(),
            epoch + 1,
            schedule.epochs
        ));
        stage.weights = student.plain().into_iter().map(|weight| Array::new(&weight.dims(), values(weight))).collect();
        stage.curve.push(Epoch { training, validation });
        save(stage)?;
    }
    Ok(student.plain())
}

/// Any of our networks, as burn-train sees it: a list of matrices.
#[derive(Module, Debug)]
struct Student {
    weights: Vec<Param<Tensor<2>>>,
}

impl Student {
    fn plain(&self) -> Vec<Tensor<2>> {
        self.weights.iter().map(|weight| weight.val().without_autodiff()).collect()
    }
}

/// A loss that is still on the device.
struct Measured(Tensor<1>);

impl ItemLazy for Measured {
    fn sync(self) -> std::result::Result<Self, burn::tensor::ExecutionError> {
        Ok(self)
    }
}

impl TrainStep for Student {
    /// A batch, in one share for each thread.
    type Input = Vec<Loss>;
    type Output = Measured;

    fn step(&self, shares: Vec<Loss>) -> TrainOutput<Measured> {
        let weights = self.plain();
        let each = map_parts(&weights[0].device(), &shares, |loss| value_and_gradients(&weights, loss));
        let sum = each
            .into_iter()
            .reduce(|(a, of_a), (b, of_b)| (a + b, of_a.into_iter().zip(of_b).map(|(a, b)| a + b).collect()));
        let (loss, gradients) = sum.expect("a batch has at least one share");
        let mut grads = GradientsParams::new();
        self.weights.iter().zip(gradients).for_each(|(weight, gradient)| grads.register(weight.id, gradient));
        TrainOutput { grads, item: Measured(loss) }
    }
}

impl InferenceStep for Student {
    type Input = Loss;
    type Output = Measured;

    fn step(&self, loss: Loss) -> Measured {
        Measured(loss(&self.plain()))
    }
}

/// A learning rate that rises over the first twentieth of the run, and then falls evenly to zero.
#[derive(Clone)]
struct Cycle {
    schedule: Schedule,
    step: usize,
}

impl LrScheduler for Cycle {
    fn step(&mut self) -> LearningRate {
        let Schedule { epochs, steps, rate, .. } = self.schedule;
        let done = (self.step as f64 + 0.5) / (epochs * steps) as f64;
        // The fresh optimiser of each epoch needs a few steps to learn the gradient's size.
        let settled = ((self.step % steps + 1) as f64 / 10.0).min(1.0);
        self.step += 1;
        rate * settled * (done * 20.0).min(1.0 - done)
    }

    fn to_record(&self) -> LrSchedulerRecord {
        LrSchedulerRecord::new().with_scalar("step", self.step as u64)
    }

    fn load_record(&mut self, record: LrSchedulerRecord) {
        self.step = record.scalar::<u64>("step").map_or(self.step, |step| step as usize);
    }
}
