//! `unsmear deconvolve --psf`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use unsmear::deconvolve::{Psf, restore};
use unsmear::frames::{Source, describe};
use unsmear::io::{Format, Input, Outputs, files, open_frames};
use unsmear::report::{Excerpt, Record, restoration_preview, write_psf};
use unsmear::{Context, Result};

use super::flags::Destination;
use super::terminal::{Summary, significant};

pub struct Request<'a> {
    pub psf: &'a PathBuf,
    pub sigma: Option<f32>,
    pub axes: Option<&'a str>,
    pub format: Option<Format>,
    pub destination: Destination<'a>,
}

pub fn run(inputs: &[PathBuf], request: &Request, context: &Context) -> Result<Summary> {
    let (paths, started) = (files(inputs)?, Instant::now());
    let mut outputs = Outputs::new(paths.iter().chain([request.psf]));
    let input = open_frames(&paths)?.with_axes(request.axes)?;
    let psf = Psf::new(&Input::open(request.psf)?.kernel()?).and_then(|psf| psf.for_layout(&input.layout()));
    let psf = psf.map_err(|error| error.about(request.psf))?;

    // Several pictures are one stack, which a PNG cannot hold.
    let like = if paths.len() > 1 && input.format.for_results() == Format::Png {
        Format::Tiff
    } else {
        input.format.for_results()
    };
    let format = request.format.unwrap_or(like);
    let (path, folder): (PathBuf, Option<&Path>) = match request.destination {
        Destination::File(path) => (path.clone(), None),
        Destination::Folder(folder) => (folder.join(format.name("restored")), Some(folder)),
    };
    if let Some(folder) = folder {
        write_psf(&folder.join(format.name("psf")), &psf, &mut outputs)?;
    }
    let mut output = outputs.begin(&path, &input.layout())?;
    let mut excerpt = Excerpt::new(&input, psf.taps().ndim(), &mut output).map_err(|error| error.about(&inputs[0]))?;
    let restoration =
        restore(&input, &psf, request.sigma, &mut excerpt, context).map_err(|error| error.about(&inputs[0]))?;
    if let Some(folder) = folder {
        outputs.picture(&folder.join("preview.png"), &restoration_preview(excerpt, &restoration)?.draw())?;
    }
    outputs.add(output.finish()?)?;

    let estimated = if request.sigma.is_none() { " (estimated)" } else { "" };
    let light = if restoration.srgb { "; the values are sRGB, so it is removed in linear light" } else { "" };
    let [sigma, psf_error] = [restoration.sigma, restoration.psf_error].map(significant);
    let lines = vec![
        format!("read as {}, with a PSF of {}{light}", restoration.read_as, describe(psf.taps().shape())),
        format!("noise level {sigma}{estimated}; the PSF's own error counts as {psf_error}"),
        format!("{}: {}", restoration.judgement.verdict, restoration.judgement.reason),
    ];
    let mut record = Record::known(&restoration, context);
    record.seconds = started.elapsed().as_secs_f64();
    Summary::of_deconvolution(lines, &record, &restoration.judgement, &request.destination, outputs)
}
