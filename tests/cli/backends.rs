use std::io::Write;

use unsmear::frames::{Array, ArrayExt};
use unsmear::simulate::{psnr, with_noise};

use super::{Desk, Run, number, random, volumes};

#[test]
fn every_backend_gives_the_same_answers() {
    let desk = Desk::new();
    let digits = unsmear::io::mnist::test_digits(4);
    desk.save("noisy.npy", &with_noise(digits.clone(), 0.3, &mut random(0)));
    desk.save("mask.npy", &unsmear::simulate::gaussian(&[28, 28], &mut random(1)).mapv(|draw| f32::from(draw > 0.0)));
    desk.save("samples.npy", &digits.reshaped(&[112, 28]));
    desk.ok("simulate periodic --shape 6x10 --count 100 -o periodic");
    desk.ok("simulate pulses --shape 300 --count 12 --noise 0.05 -o pulses");
    desk.ok("simulate burst --shape 96 --count 4 --noise 0.01 -o burst");
    let kernel = Array::new(&[3, 3], vec![1., 2., 1., 2., 4., 2., 1., 2., 1.]) / 16.0;
    let blurred = super::known_blur::blurred(&unsmear::io::photograph(34).mean_part(), &kernel);
    desk.save("blurred.npy", &with_noise(blurred, 0.03, &mut random(2)));
    desk.save("kernel.npy", &kernel);
    let psf = volumes::psf(520.0, 1.0, [5, 12, 12]);
    desk.save("stack.npy", &volumes::recording(&psf, [8, 20, 20], 9000.0, 0).0);
    desk.save("psf.npy", &psf);
    let jobs = [
        "denoise noisy.npy",
        "denoise noisy.npy --method descent --prior digits-20",
        "denoise noisy.npy --prior photo",
        "recover noisy.npy --mask mask.npy --sigma 0.3 --restarts 1",
    ];
    for backend in ["ndarray", "wgpu"] {
        let probe = desk.run(&format!("denoise noisy.npy --sigma 0 --backend {backend}"));
        if probe.code != 0 {
            assert!(std::env::var_os("UNSMEAR_REQUIRE_WGPU").is_none(), "{}", probe.stderr);
            writeln!(std::io::stderr(), "skipped on {backend}: {}", probe.stderr.trim()).unwrap();
            continue;
        }
        for job in jobs {
            let [cpu, other] = ["cpu", backend].map(|backend| {
                desk.ok(&format!("{job} --backend {backend} -o out.npy"));
                desk.load("out.npy").into_values()
            });
            assert!(psnr(&other, &cpu, 1.0) > 35.0, "{job} on {backend}: {} dB", psnr(&other, &cpu, 1.0));
        }
        for (kind, flags) in
            [("periodic", ""), ("periodic", "--method mgd --restarts 2"), ("pulses", ""), ("burst", "")]
        {
            let report =
                desk.ok(&format!("deconvolve {kind}/frames.npy --truth {kind}/common.npy {flags} --backend {backend}"));
            assert_eq!((&report["backend"], &report["kind"]), (&backend.into(), &kind.into()));
            assert!(number(&report["truth"]["cosine"]) > 0.99, "{kind} {flags} on {backend}: {}", report["truth"]);
        }
        for (job, peak) in [("blurred.npy --psf kernel.npy", 1.0), ("stack.npy --psf psf.npy", 1000.0)] {
            let [cpu, other] = ["cpu", backend].map(|backend| {
                desk.ok(&format!("deconvolve {job} --backend {backend} -o out.npy"));
                desk.load("out.npy").into_values()
            });
            assert!(psnr(&other, &cpu, peak) > 45.0, "{job} on {backend}: {} dB", psnr(&other, &cpu, peak));
        }
        let report =
            desk.ok(&format!("train samples.npy --latent 8 --hidden 32 --epochs 1 --batch 16 --backend {backend}"));
        assert!(number(&report["curves"]["autoencoder"][0]["validation"]) < 0.03, "{report}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn wgpu_without_an_adapter_is_a_clear_error() {
    let desk = Desk::new();
    let mut command = desk.command("denoise --backend wgpu");
    for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"] {
        command.env(variable, desk.path("none.json"));
    }
    let run = Run::of(&mut command);
    assert!(run.code == 1 && run.stderr.contains("--backend cpu"), "{}", run.stderr);
}

/// Unfolded for one product, a layer of this picture is larger than a buffer of Mesa's software driver.
#[test]
fn wgpu_denoises_a_picture_that_outgrows_one_buffer() {
    let desk = Desk::new();
    desk.save("noisy.npy", &with_noise(unsmear::io::photograph(640).moved(0, 2), 0.05, &mut random(0)));
    if desk.run("denoise noisy.npy --sigma 0 --backend wgpu").code != 0 {
        return assert!(std::env::var_os("UNSMEAR_REQUIRE_WGPU").is_none());
    }
    let [cpu, wgpu] = ["cpu", "wgpu"].map(|backend| {
        desk.ok(&format!("denoise noisy.npy --sigma 0.05 --backend {backend} -o out.npy"));
        desk.load("out.npy").into_values()
    });
    assert!(psnr(&wgpu, &cpu, 1.0) > 60.0);
}
