//! `unsmear deconvolve --psf`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::flags::Destination;
use super::terminal::{Summary, significant};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Depth, Described, Layout, Notes, describe};
use crate::io::{Format, Listing, Outputs, open_frames};
use crate::report::{Record, write_psf};
use crate::request::{Blur, Deconvolution, Known};

#[derive(clap::Args)]
#[command(next_help_heading = "With --psf widefield or confocal")]
pub struct OpticsFlags {
    /// The objective's numerical aperture [default: the file's own]
    #[arg(long)]
    pub na: Option<f32>,
    /// The emitted wavelength in nanometres: one, or one for each channel [default: the file's own]
    #[arg(long, value_name = "NM,...", value_delimiter = ',')]
    pub wavelength: Vec<f32>,
    /// The immersion's refractive index [default: the file's own, or else air, water or oil by the aperture]
    #[arg(long, value_name = "N")]
    pub index: Option<f32>,
    /// The step between slices in nanometres, also for the events of volumes [default: the file's own]
    #[arg(long, value_name = "NM")]
    pub z_step: Option<f32>,
    /// The confocal pinhole's diameter in Airy units [default: 1]
    #[arg(long, value_name = "AU", hide_short_help = true)]
    pub pinhole: Option<f32>,
}

/// What is read and written.
pub struct Files<'a> {
    pub inputs: &'a [PathBuf],
    /// At least one.
    pub psf: &'a [PathBuf],
    pub axes: Option<&'a str>,
    pub dataset: Option<&'a str>,
    pub format: Option<Format>,
    pub destination: Destination<'a>,
}

pub fn run(files: &Files, request: &Deconvolution, context: &Context) -> Result<Summary> {
    let (listing, started) = (Listing::of(files.inputs)?, Instant::now());
    let paths = &listing.files;
    let mut outputs = Outputs::new(paths.iter().chain(files.psf));
    let (input, blur) = (open_frames(paths, files.dataset)?.with_axes(files.axes)?, request.blur(files.psf)?);
    let at_fault =
        if matches!(&blur, Blur::Measured(psf) if psf.taps().ndim() < 3) { &files.psf[0] } else { &input.path };
    let known = request.known(&input, files.axes.is_some(), blur).map_err(|error| error.about(at_fault))?;
    let Known { input: Described { layout, .. }, psf, optics, .. } = &known;

    // Several pictures are one stack, which a PNG cannot hold.
    let like = if paths.len() > 1 && input.format.for_results() == Format::Png {
        Format::Tiff
    } else {
        input.format.for_results()
    };
    let format = files.format.unwrap_or(like).holding(&layout.notes);
    let (path, folder): (PathBuf, Option<&Path>) = match files.destination {
        Destination::File(path) => (path.clone(), None),
        Destination::Folder(folder) => (folder.join(format.name("restored")), Some(folder)),
    };
    // A stack's light is gathered into peaks far above its own range.
    let mut output = outputs.begin(
        &path,
        &Layout { depth: if psf.taps().ndim() == 3 { Depth::Float } else { layout.depth }, ..layout.clone() },
    )?;
    if let Some(folder) = folder {
        write_psf(
            &folder.join(format.holding(&Notes::default()).name("psf")),
            psf,
            &layout.notes.calibration,
            &mut outputs,
        )?;
    }
    let (restoration, preview) = known.restore(&mut output, context).map_err(|error| error.about(&files.inputs[0]))?;
    if let Some((folder, preview)) = folder.zip(preview) {
        outputs.picture(&folder.join("preview.png"), &preview.draw())?;
    }
    outputs.add(output.finish()?)?;

    let estimated = if request.sigma.is_none() { " (estimated)" } else { "" };
    let light = if restoration.srgb { "; the values are sRGB, so it is removed in linear light" } else { "" };
    let [sigma, psf_error] = [restoration.sigma, restoration.psf_error].map(significant);
    let mut lines =
        vec![format!("read as {}, with a PSF of {}{light}", restoration.read_as, describe(psf.taps().shape()))];
    lines.extend(input.remarks());
    if let (Some(optics), [Some(step), _, Some(pixel)]) = (optics, layout.notes.calibration.voxel()) {
        lines.push(format!("optics: {optics}; pixels of {pixel:.0} nm, and slices {step:.0} nm apart"));
    }
    let background = restoration.volumes.first().map(|first| format!("; background {}", significant(first.background)));
    lines.extend([
        format!(
            "noise level {sigma}{estimated}; the PSF's own error counts as {psf_error}{}",
            background.unwrap_or_default()
        ),
        format!("{}: {}", restoration.judgement.verdict, restoration.judgement.reason),
    ]);
    let mut record = Record::known(&restoration, context);
    record.seconds = started.elapsed().as_secs_f64();
    Summary::of_deconvolution(lines, &record, &restoration.judgement, &files.destination, outputs)
        .map(|summary| summary.after(&listing))
}
