use rand::RngExt;
use unsmear::frames::{Array, ArrayExt, Source};
use unsmear::prior::Checkpoint;
use unsmear::simulate::{psnr, with_noise};
use unsmear::train::{Data, Settings, train};
use unsmear::{Context, Error};

use super::real_noise::gain;
use super::{Desk, number, random, repository};

/// Signed bumps of three free parameters, in units of thousands.
fn bumps(count: usize, stream: usize) -> Array {
    let mut random = random(stream);
    let bump = |_| {
        let [place, height, slope] =
            [(30.0, 70.0), (2e3, 9e3), (-20.0, 20.0)].map(|(low, high)| random.random_range(low..high));
        Array::from_fn(&[100], |at| {
            height * (-((at[0] as f32 - place) / 8.0).powi(2)).exp() + slope * at[0] as f32 - 4e3
        })
    };
    Array::stack(&(0..count).map(bump).collect::<Vec<_>>())
}

#[test]
fn the_paper_s_autoencoder_reaches_its_error_on_mnist() {
    let desk = Desk::new();
    let report = super::Run::of(desk.command("train --json").arg(repository().join("data")));
    assert!(number(&serde_json::from_str::<serde_json::Value>(&report.stdout).unwrap()["test_mse"]) < 0.0087);
    let bytes = desk.bytes("prior.safetensors");
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let shapes = ["encoder.0", "encoder.1", "decoder.0", "decoder.1"]
        .map(|layer| file.tensor(&format!("{layer}.weight")).unwrap().shape().to_vec());
    assert_eq!((file.len(), shapes), (4, [[400, 784], [20, 400], [400, 20], [784, 400]].map(Vec::from)));
    assert!(desk.charted("prior-loss.png") > 0.7 && !desk.path("prior.unfinished").exists());
    // Light digits on black.
    let examples = desk.load("prior-examples.png");
    let share = |of: fn(&&f32) -> bool| examples.iter().filter(of).count() as f32 / examples.len() as f32;
    assert!(share(|&&value| value < 20.0) > 0.3 && share(|value| (150.0..250.0).contains(*value)) > 0.01);
}

#[test]
fn a_few_hundred_signals_in_their_own_units_make_a_prior() {
    let desk = Desk::new();
    desk.save("bumps.npy", &bumps(400, 0));
    desk.ok("train bumps.npy --latent 4 --hidden 100");
    let clean = bumps(100, 1);
    let noisy = with_noise(clean.clone(), 800.0, &mut random(2));
    desk.save("noisy.npy", &noisy);
    desk.ok("denoise noisy.npy --prior prior.safetensors -o out.npy");
    let gain = psnr(&desk.load("out.npy").values(), &clean.values(), 1.0) - psnr(&noisy.values(), &clean.values(), 1.0);
    assert!(gain > 12.5, "{gain} dB, where three parameters allow 15.2");
}

#[test]
fn pictures_of_different_sizes_train_a_refiner() {
    let desk = Desk::new();
    for side in [60, 90] {
        desk.save(&format!("pictures/{side}.png"), &unsmear::io::photograph(side).moved(0, 2));
    }
    assert!(desk.ok("train pictures --epochs 1 --batch 1")["curves"]["refiner"].is_array());
    let clean = unsmear::io::photograph(70).mean_part();
    desk.save("noisy.npy", &with_noise(clean.clone(), 0.1, &mut random(0)));
    desk.ok("denoise noisy.npy --prior prior.safetensors -o out.npy");
    assert!(psnr(&desk.load("out.npy").values(), &clean.values(), 1.0) > 24.0);
}

#[test]
fn an_interrupted_run_ends_where_an_unbroken_one_does() {
    let (samples, context) = (bumps(200, 0), Context::default());
    let (data, settings) =
        (Data::Samples(&samples), Settings { latent: 3, hidden: 20, epochs: Some(3), ..Settings::default() });
    let mut kept = Vec::new();
    let interrupt = &mut |bytes: &[u8]| {
        kept = bytes.to_vec();
        Err(Error::Usage("interrupted".into()))
    };
    assert!(
        matches!(train(&data, &settings, None, interrupt, &context), Err(Error::Usage(cause)) if cause == "interrupted")
    );
    let run = |settings: &Settings, earlier| train(&data, settings, earlier, &mut |_| Ok(()), &context).unwrap();
    let (unbroken, resumed) = (run(&settings, None), run(&settings, Some(&kept)));
    assert_eq!((resumed.resumed, &resumed.curves), (1, &unbroken.curves));
    assert_eq!(run(&Settings { latent: 4, ..settings }, Some(&kept)).resumed, 0, "another run's state must be ignored");
    let mut others = samples.clone();
    others.values_mut().swap(777, 800);
    let other = train(&Data::Samples(&others), &settings, Some(&kept), &mut |_| Ok(()), &context).unwrap();
    assert_eq!(other.resumed, 0, "and so must that of other data, though its mean and its spread are the same");
}

#[test]
fn so_does_one_of_a_refiner() {
    let (picture, context) = (unsmear::io::photograph(80).mean_part(), Context::default());
    let start = Checkpoint::from_bytes("small", &small_refiner(), &context.device).unwrap();
    let data = Data::Pictures(vec![&picture], Some(&start));
    let (settings, mut kept) = (Settings { epochs: Some(2), batch: Some(1), ..Settings::default() }, Vec::new());
    let keep = &mut |bytes: &[u8]| {
        kept.push(bytes.to_vec());
        Ok(())
    };
    let unbroken = train(&data, &settings, None, keep, &context).unwrap();
    let resumed = train(&data, &settings, Some(&kept[0]), &mut |_| Ok(()), &context).unwrap();
    assert_eq!((resumed.resumed, &resumed.curves), (1, &unbroken.curves));
}

/// A checkpoint of the smallest refiner that the format allows.
fn small_refiner() -> Vec<u8> {
    let weights = [[16, 72], [4, 16]].map(|shape| unsmear::simulate::gaussian(&shape, &mut random(0)) * 0.05);
    let views = weights.iter().enumerate().map(|(i, weight)| {
        let bytes = bytemuck::cast_slice(weight.as_slice().unwrap());
        let view = safetensors::tensor::TensorView::new(safetensors::Dtype::F32, weight.shape().to_vec(), bytes);
        (format!("refiner.{i}.weight"), view.unwrap())
    });
    let shape = [("refiner".to_owned(), r#"{"guided": false, "widths": [16], "blocks": [0]}"#.to_owned())];
    safetensors::serialize(views, Some(shape.into())).unwrap()
}

#[test]
fn a_killed_command_goes_on_and_leaves_the_old_checkpoint_meanwhile() {
    let desk = Desk::new();
    desk.save("bumps.npy", &bumps(200, 0));
    desk.write("prior.safetensors", "the old one");
    let command = "train bumps.npy --latent 3 --hidden 50 --epochs 12 --quiet";
    let mut child = desk.command(command).spawn().unwrap();
    while !desk.path("prior.unfinished").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(desk.text("prior.safetensors"), "the old one");
    assert!(number(&desk.ok(command)["resumed_epochs"]) >= 1.0);
}

/// Every later release must open these files, and get the same from them.
#[test]
fn checkpoints_of_format_version_1_still_open() {
    let (context, folder) = (Context::default(), repository().join("tests/format-1"));
    let read = |name: &str| unsmear::frames::read_all(&unsmear::io::Input::open(&folder.join(name)).unwrap()).unwrap();
    let prior =
        Checkpoint::from_bytes("old", &std::fs::read(folder.join("prior.safetensors")).unwrap(), &context.device)
            .unwrap();
    let (noisy, expected) = (read("noisy.npy"), read("denoised.npy"));
    assert_eq!(prior.generator.as_ref().unwrap().samples.shape, noisy.layout().shape[1..]);
    let (settings, mut restored) =
        (unsmear::denoise::Settings { prior: Some(prior), sigma: Some(20.0), ..Default::default() }, Vec::new());
    unsmear::denoise::denoise(&noisy, &mut restored, &settings, &context).unwrap();
    assert!(psnr(&restored, &expected.values(), 255.0) > 40.0);
}

/// The results are those of the release that wrote format 1.
#[test]
fn a_refiner_of_format_version_1_gives_what_it_gave() {
    let desk = Desk::new();
    for name in ["refiner.safetensors", "picture.npy", "picture-denoised.npy"] {
        desk.write(name, std::fs::read(repository().join("tests/format-1").join(name)).unwrap());
    }
    desk.ok("denoise picture.npy --prior refiner.safetensors --sigma 0.1 -o out.npy");
    let [noisy, then, now] =
        ["picture.npy", "picture-denoised.npy", "out.npy"].map(|name| desk.load(name).into_values());
    assert!(psnr(&noisy, &then, 1.0) < 30.0 && psnr(&now, &then, 1.0) > 60.0, "{}", psnr(&now, &then, 1.0));
}

#[test]
fn noisy_samples_are_noticed_and_give_a_prior_that_improves_them() {
    let (desk, clean) = (Desk::new(), bumps(400, 0));
    let sigma = 0.4 * unsmear::frames::stats::deviation(&clean.values());
    let noisy = with_noise(clean.clone(), sigma, &mut random(1));
    desk.save("clean.npy", &clean);
    desk.save("noisy.npy", &noisy);
    assert!(desk.ok("train clean.npy --epochs 1 --hidden 20")["noise"].is_null());
    assert!((number(&desk.ok("train noisy.npy --epochs 4 --hidden 100")["noise"]) / sigma - 1.0).abs() < 0.05);
    let gained = gain(&noisy, &desk.denoised(0, &noisy, "--prior prior.safetensors"), &clean);
    assert!(gained > 7.0, "{gained}");
}

#[test]
fn a_noisy_picture_is_noticed_and_gives_a_prior_that_improves_it() {
    let (desk, clean) = (Desk::new(), super::denoise::drawing(120, 150));
    let noisy = with_noise(clean.clone(), 0.1, &mut random(1));
    desk.save("noisy.npy", &noisy);
    assert!((number(&desk.ok("train noisy.npy --model refiner --epochs 1 --batch 1")["noise"]) - 0.1).abs() < 0.005);
    assert!(gain(&noisy, &desk.denoised(0, &noisy, "--prior prior.safetensors"), &clean) > 10.0);
}

#[test]
fn a_generator_from_pytorch_s_sequential_has_its_layers_in_order() {
    let device = Context::default().device;
    for prefix in ["decoder.", "net.", ""] {
        // 2 comes before 10, and each layer fits only in its own place.
        let layers = [(0, [3, 2]), (2, [5, 3]), (10, [4, 5])]
            .map(|(i, shape)| (i, shape, 0.5f32.to_le_bytes().repeat(shape[0] * shape[1])));
        let views = layers.iter().map(|(i, shape, bytes)| {
            let view = safetensors::tensor::TensorView::new(safetensors::Dtype::F32, shape.to_vec(), bytes).unwrap();
            (format!("{prefix}{i}.weight"), view)
        });
        let prior = Checkpoint::from_bytes("own", &safetensors::serialize(views, None).unwrap(), &device).unwrap();
        assert_eq!(prior.generator.unwrap().decoder.widths(), [2, 3, 5, 4]);
    }
}
