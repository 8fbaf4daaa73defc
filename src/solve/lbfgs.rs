//! Limited-memory BFGS for a batch of independent problems, one per row.

use std::collections::VecDeque;

use burn::tensor::{Int, Tensor};

use crate::compute::{add_to_rows, indices, on_cpu, row_dots, value_and_gradient, values};
use crate::context::Context;
use crate::error::{Result, require};

/// Steps remembered. A digit takes not many more.
const MEMORY: usize = 8;

/// How a rejected step shrinks.
const RETREAT: f32 = 0.3;

/// A curvature below this is none: its inverse would overflow in the recursion.
const FLAT: f32 = 1e-30;

/// The square of `f32`'s precision: a step of this relative squared length does not move a point.
const ROUNDING: f32 = f32::EPSILON * f32::EPSILON;

/// Steps in a row that must promise little before a row is finished; one may just have been cut short.
const CALM: u8 = 2;

/// Every row's point, loss and memory. Each iteration costs one evaluation: a row whose trial is
/// worse stays where it is, and tries a shorter step next time.
struct Lbfgs {
    /// `[rows, size]`.
    point: Tensor<2>,
    /// `[rows, 1]`.
    loss: Tensor<2>,
    gradient: Tensor<2>,
    /// The scale of the inverse Hessian along directions not yet explored, `[rows, 1]`.
    scale: Tensor<2>,
    /// The share of the full step to try, `[rows, 1]`.
    reach: Tensor<2>,
    /// Past steps s, changes of gradient y, and 1/(s·y), which is zero where s·y is not positive.
    memory: VecDeque<[Tensor<2>; 3]>,
}

impl Lbfgs {
    /// Starts from points, their losses and their gradients, with a first step of `step` times the
    /// gradient.
    fn new(point: Tensor<2>, (loss, gradient): (Tensor<1>, Tensor<2>), step: f32) -> Self {
        let loss = loss.unsqueeze_dim(1);
        let reach = loss.ones_like();
        Self { point, loss, gradient, scale: reach.clone() * step, reach, memory: VecDeque::new() }
    }

    /// Takes one step, and returns the decrease `[rows, 1]` that it promised.
    fn iterate(&mut self, evaluate: impl FnOnce(&Tensor<2>) -> (Tensor<1>, Tensor<2>)) -> Tensor<2> {
        let step = self.direction() * -self.reach.clone();
        let promised = row_dots(&step, &self.gradient) * -0.5;
        let trial = self.point.clone() + step.clone();
        let (loss, gradient) = evaluate(&trial);
        let loss = loss.unsqueeze_dim(1);

        // A rejected trial still measures curvature.
        let change = gradient.clone() - self.gradient.clone();
        let (bend, steepness) = (row_dots(&step, &change), row_dots(&change, &change));
        let flat = bend.clone().greater_elem(FLAT).bool_not();
        self.scale = (bend.clone() / steepness.clamp_min(FLAT)).mask_where(flat.clone(), self.scale.clone() * 2.0);
        if self.memory.len() == MEMORY {
            self.memory.pop_front();
        }
        self.memory.push_back([step, change, bend.clamp_min(FLAT).recip().mask_fill(flat, 0.0)]);

        let better = loss.clone().lower(self.loss.clone());
        let wide = better.clone().expand(self.point.dims());
        self.point = self.point.clone().mask_where(wide.clone(), trial);
        self.gradient = self.gradient.clone().mask_where(wide, gradient);
        self.loss = self.loss.clone().mask_where(better.clone(), loss);
        self.reach = (self.reach.clone() * RETREAT).mask_where(better, (self.reach.clone() / RETREAT).clamp_max(1.0));
        promised
    }

    /// The inverse Hessian times the gradient, by the two-loop recursion.
    fn direction(&self) -> Tensor<2> {
        let mut direction = self.gradient.clone();
        let mut shares = Vec::with_capacity(MEMORY);
        for [step, change, weight] in self.memory.iter().rev() {
            let share = row_dots(step, &direction) * weight.clone();
            direction = add_to_rows(direction, &-share.clone(), change);
            shares.push(share);
        }
        direction = direction * self.scale.clone();
        for ([step, change, weight], share) in self.memory.iter().zip(shares.into_iter().rev()) {
            let correction = share - row_dots(change, &direction) * weight.clone();
            direction = add_to_rows(direction, &correction, step);
        }
        direction
    }

    /// Drops all rows but these.
    fn keep(&mut self, rows: &Tensor<1, Int>) {
        let own = [&mut self.point, &mut self.loss, &mut self.gradient, &mut self.scale, &mut self.reach];
        for part in own.into_iter().chain(self.memory.iter_mut().flatten()) {
            *part = part.clone().select(0, rows.clone());
        }
    }
}

/// Losses that are independent from row to row.
pub trait Rows: Clone {
    /// Each row's loss `[rows]` at points `[rows, size]`, differentiably.
    fn loss(&self, points: Tensor<2>) -> Tensor<1>;
    /// The problems of these rows alone.
    fn only(&self, rows: &Tensor<1, Int>) -> Self;
}

/// When a row is finished.
#[derive(Clone, Copy)]
pub struct Limits {
    pub iterations: usize,
    /// It stops once its steps promise less than this share of its loss.
    pub tolerance: f32,
}

/// Minimises every row from `start`. A row's answer is its point when it finishes. On the CPU it then leaves the batch.
/// On a GPU it stays to the end, since that compiles its kernels anew for most sizes of batch.
///
/// # Errors
/// If a gradient is not finite.
pub fn minimise(
    problems: &impl Rows,
    start: Tensor<2>,
    first_step: f32,
    limits: Limits,
    context: &Context,
) -> Result<Tensor<2>> {
    let (count, device) = (start.dims()[0], start.device());
    let mut problems = problems.clone();
    let mut search = Lbfgs::new(start.clone(), value_and_gradient(&start, |x| problems.loss(x)), first_step);
    let (mut active, mut calm): (Vec<usize>, Vec<u8>) = ((0..count).collect(), vec![0; count]);
    // The batch's points whenever a row has finished, and where each row's answer lies among them.
    let (mut points, mut kept, mut places) = (Vec::new(), 0, vec![None; count]);
    for _ in 0..limits.iterations {
        context.proceed()?;
        let promised = search.iterate(|trial| value_and_gradient(trial, |x| problems.loss(x)));
        // The second term ends a row that fits exactly, once its steps are lost in rounding.
        let rounding = row_dots(&search.point, &search.point) * (ROUNDING / first_step);
        let excesses = values(promised - search.loss.clone() * limits.tolerance - rounding);
        let (mut going, mut finished) = (Vec::new(), false);
        for (i, (&row, excess)) in active.iter().zip(excesses).enumerate() {
            if places[row].is_some() {
                continue;
            }
            require!(
                excess.is_finite(),
                "the descent failed, as its gradient is not finite; look for wild values in the data or the prior"
            );
            calm[row] = if excess > 0.0 { 0 } else { calm[row] + 1 };
            if calm[row] < CALM {
                going.push(i);
            } else {
                (places[row], finished) = (Some(kept + i), true);
            }
        }
        if going.is_empty() {
            break;
        }
        if finished {
            points.push(search.point.clone());
            kept += active.len();
        }
        if finished && on_cpu(&device) {
            active = going.iter().map(|&i| active[i]).collect();
            let going = indices(going, &device);
            search.keep(&going);
            problems = problems.only(&going);
        }
    }
    for (i, &row) in active.iter().enumerate() {
        places[row].get_or_insert(kept + i);
    }
    points.push(search.point);
    Ok(Tensor::cat(points, 0).select(0, indices(places.into_iter().flatten(), &device)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{Trips, assert_close, devices, launches, noise};

    #[derive(Clone)]
    struct Bowls {
        centres: Tensor<2>,
        steepness: Tensor<2>,
    }

    impl Rows for Bowls {
        fn loss(&self, points: Tensor<2>) -> Tensor<1> {
            ((points - self.centres.clone()).square() * self.steepness.clone()).sum_dim(1).flatten(0, 1)
        }

        fn only(&self, rows: &Tensor<1, Int>) -> Self {
            let [centres, steepness] =
                [&self.centres, &self.steepness].map(|part| part.clone().select(0, rows.clone()));
            Self { centres, steepness }
        }
    }

    #[test]
    fn rows_that_finish_at_different_times_each_reach_their_own_minimum() {
        for device in devices() {
            let [centres, logs] = [1, 2].map(|stream| rows(noise(&[20, 6], stream), &device));
            let bowls = Bowls { centres: centres.clone(), steepness: (logs * 1.5).exp() };
            let solve = |iterations| {
                let limits = Limits { iterations, tolerance: 1e-4 };
                minimise(&bowls, centres.zeros_like(), 1.0, limits, &Context::default()).unwrap()
            };
            let mut found = Vec::new();
            let trips = Trips::of(|| found = values(solve(100)));
            assert_close(&found, &values(centres.clone()), 1e-4);
            if !on_cpu(&device) {
                assert_eq!((trips.uploads, Trips::of_an_iteration(solve)), (1, Trips { uploads: 0, reads: 1 }));
                let each = launches(|| solve(10)) - launches(|| solve(9));
                assert!((1..=160).contains(&each), "{each}");
            }
        }
    }

    #[test]
    fn a_finished_row_stays_where_it_is_on_every_device() {
        // With so much loss left, the tolerance ends a row short of its minimum.
        #[derive(Clone)]
        struct Raised(Bowls);
        impl Rows for Raised {
            fn loss(&self, points: Tensor<2>) -> Tensor<1> {
                self.0.loss(points) + 100.0
            }
            fn only(&self, rows: &Tensor<1, Int>) -> Self {
                Self(self.0.only(rows))
            }
        }
        let solve = |device: &burn::tensor::Device, count: usize| {
            let [centres, logs] = [1, 2].map(|stream| rows(noise(&[20, 6], stream), device).narrow(0, 0, count));
            let (start, limits) = (centres.zeros_like(), Limits { iterations: 100, tolerance: 1e-3 });
            let bowls = Raised(Bowls { centres, steepness: logs.exp() });
            values(minimise(&bowls, start, 0.1, limits, &Context::default()).unwrap().narrow(0, 0, 3))
        };
        devices()
            .iter()
            .for_each(|device| assert_close(&solve(device, 20), &solve(&Context::default().device, 3), 1e-3));
    }

    #[test]
    fn a_gradient_that_is_not_a_number_is_no_minimum() {
        let context = Context::default();
        let centres = rows(noise(&[3, 6], 1), &context.device);
        let bowls = Bowls { steepness: centres.clone().sqrt(), centres };
        let limits = Limits { iterations: 50, tolerance: 1e-4 };
        let failure = minimise(&bowls, bowls.centres.zeros_like(), 1.0, limits, &context).unwrap_err();
        assert!(failure.to_string().contains("not finite"));
    }
}
