//! The library as a notebook would call it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use unsmear::deconvolve::{self, Method, Mgd, Psf, deconvolve, restore};
use unsmear::denoise::{self, denoise};
use unsmear::frames::{Array, ArrayExt, Stack};
use unsmear::io::mnist::test_digits;
use unsmear::io::photograph;
use unsmear::train::{self, Data, train};
use unsmear::{Context, Error, Progress, Result, simulate};

use super::random;

/// Cancels a job once it has been asked this many times.
struct Impatient(AtomicUsize);

impl Progress for Impatient {
    fn cancelled(&self) -> bool {
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_err()
    }
}

#[test]
fn an_observer_can_cancel_every_job_in_mid_run() {
    let random = &mut random(0);
    let (digits, picture) =
        (simulate::with_noise(test_digits(20), 0.2, random), simulate::with_noise(photograph(60), 0.1, random));
    let periodic =
        simulate::periodic(Array::stack(&[simulate::random_filter(&[40], 4.0, random)]), 100, 0.2, random).frames;
    let pulses = simulate::pulses(&simulate::pulse_shape(1, random), &[500], 10, 0.03, random).frames;
    let burst = simulate::burst(&photograph(90), 3, 9, random);
    let blind = |frames: &Array, method, context: &Context| {
        deconvolve(&Stack::new(frames)?, &deconvolve::Settings { method, ..Default::default() }, context).map(drop)
    };
    type Job<'a> = &'a dyn Fn(&Context) -> Result<()>;
    let jobs: [Job; 8] = [
        &|context| denoise(&digits, &mut (), &Default::default(), context).map(drop),
        &|context| denoise(&picture, &mut (), &Default::default(), context).map(drop),
        &|context| blind(&periodic, Method::Auto, context),
        &|context| blind(&periodic, Method::Mgd, context),
        &|context| blind(&pulses, Method::Auto, context),
        &|context| blind(&burst.frames, Method::Auto, context),
        &|context| restore(&burst.frames, &Psf::new(&burst.sparse.part(0))?, None, &mut (), context).map(drop),
        &|context| train(&Data::Samples(&digits), &Default::default(), None, &mut |_| Ok(()), context).map(drop),
    ];
    for (index, job) in jobs.into_iter().enumerate() {
        let context = Context { progress: Arc::new(Impatient(5.into())), ..Context::default() };
        assert!(matches!(job(&context), Err(Error::Cancelled)), "job {index}");
    }
}

#[test]
fn wrong_settings_and_data_are_refused_in_the_library_s_own_words() {
    let (array, context) = (photograph(40), Context::default());
    let frames = Stack::new(&array).unwrap();
    let blind = |method, mgd| {
        deconvolve(&frames, &deconvolve::Settings { method, mgd, ..Default::default() }, &context).map(drop)
    };
    let clean = |array: &Array, sigma| {
        denoise(array, &mut (), &denoise::Settings { sigma, ..Default::default() }, &context).map(drop)
    };
    let learn = |settings| train(&Data::Samples(&array), &settings, None, &mut |_| Ok(()), &context).map(drop);
    for (result, words) in [
        (blind(Method::Mgd, Mgd { mu: Some(f32::NAN), ..Mgd::default() }), "`mu` is NaN"),
        (blind(Method::Mgd, Mgd { restarts: Some(0), ..Mgd::default() }), "`restarts` is 0"),
        (blind(Method::Auto, Mgd { fixed_step: true, ..Mgd::default() }), "`fixed_step` would be ignored"),
        (clean(&array, Some(-1.0)), "`sigma` is -1"),
        (clean(&(&array / 0.0), None), "is inf"),
        (clean(&Array::zeros(vec![0, 5]), None), "at least one value"),
        (learn(train::Settings { latent: 0, ..Default::default() }), "`latent` is 0"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("--"), "{message}");
    }
}

#[test]
fn a_solution_outlives_its_frames_crosses_threads_and_applies_to_others() {
    let (random, context) = (&mut random(0), Context::default());
    let filter = Array::stack(&[simulate::random_filter(&[40], 4.0, random)]);
    let [first, second] = [(); 2].map(|()| simulate::periodic(filter.clone(), 100, 0.2, random));
    let solve = move || deconvolve(&Stack::new(&first.frames)?, &Default::default(), &Context::default());
    let (solution, mut sparse) = (std::thread::spawn(solve).join().unwrap().unwrap(), Vec::new());
    // A view in another memory layout is a source too.
    let transposed = second.frames.clone().moved(1, 0);
    let keep = |part: Array| {
        sparse.extend(part);
        Ok(())
    };
    solution.for_each_sparse(&Stack::new(&transposed.t()).unwrap(), &context, keep).unwrap();
    let again = simulate::Recording::circular(solution.common.clone(), Array::new(&[100, 40], sparse));
    assert!(simulate::psnr(&again.frames.values(), &second.frames.values(), 1.0) > 50.0);
}
