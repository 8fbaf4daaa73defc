//! `unsmear deconvolve --psf`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use unsmear::deconvolve::{Microscope, Optics, Psf, restore};
use unsmear::frames::{Depth, Layout, Notes, Source, describe};
use unsmear::io::{Format, Input, Listing, Outputs, open_frames};
use unsmear::report::{Excerpt, Record, restoration_preview, volume_preview, write_psf};
use unsmear::{Context, Result, refuse_unused};

use super::flags::{self, Destination};
use super::terminal::{Summary, significant};

#[derive(clap::Args)]
#[command(next_help_heading = "With --psf widefield or confocal")]
pub struct OpticsFlags {
    /// The objective's numerical aperture [default: the file's own]
    #[arg(long)]
    na: Option<f32>,
    /// The emitted wavelength in nanometres: one, or one for each channel [default: the file's own]
    #[arg(long, value_name = "NM,...", value_delimiter = ',')]
    wavelength: Vec<f32>,
    /// The immersion's refractive index [default: the file's own, or else air, water or oil by the aperture]
    #[arg(long, value_name = "N")]
    index: Option<f32>,
    /// The step between slices in nanometres, also for the events of volumes [default: the file's own]
    #[arg(long, value_name = "NM", value_parser = flags::nanometres)]
    pub z_step: Option<f32>,
    /// The confocal pinhole's diameter in Airy units [default: 1]
    #[arg(long, value_name = "AU", hide_short_help = true)]
    pinhole: Option<f32>,
}

impl OpticsFlags {
    /// Each by its name, and whether it was given.
    pub fn given(&self) -> [(&'static str, bool); 4] {
        [
            ("na", self.na.is_some()),
            ("wavelength", !self.wavelength.is_empty()),
            ("index", self.index.is_some()),
            ("pinhole", self.pinhole.is_some()),
        ]
    }
}

pub struct Request<'a> {
    /// At least one.
    pub psf: &'a [PathBuf],
    pub optics: &'a OpticsFlags,
    pub pixel_size: Option<f32>,
    pub sigma: Option<f32>,
    pub axes: Option<&'a str>,
    pub dataset: Option<&'a str>,
    pub format: Option<Format>,
    pub destination: Destination<'a>,
}

impl Request<'_> {
    /// The input as a z-stack with the voxels that were given.
    fn as_volumes(&self, input: Input) -> Result<Input> {
        let (axes, notes) = (input.layout().volume_axes().to_string(), input.layout().notes);
        let input = input.with_axes(Some(self.axes.unwrap_or(&axes)))?;
        Ok(input.with_calibration(notes.calibration.with_voxel(self.pixel_size, self.optics.z_step)))
    }

    /// The input as the PSF needs it read, the PSF as it applies to that, and the optics if it was computed.
    fn open(&self, input: Input) -> Result<(Input, Psf, Option<Optics>)> {
        let &OpticsFlags { na, ref wavelength, index, pinhole, .. } = self.optics;
        if let ([_], Some(Ok(microscope))) = (self.psf, self.psf[0].to_str().map(str::parse::<Microscope>)) {
            let (input, optics) =
                (self.as_volumes(input)?, Optics { microscope, na, index, wavelengths: wavelength.clone(), pinhole });
            let psf = optics.psf(&input.layout()).map_err(|error| error.about(&input.path))?;
            let optics = optics.completed(&input.layout())?;
            return Ok((input, psf, Some(optics)));
        }
        refuse_unused(&self.optics.given(), "it goes with `psf=widefield` or `psf=confocal`")?;
        let read = |path: &PathBuf| Psf::new(&Input::open(path)?.kernel()?).map_err(|error| error.about(path));
        let joined = |all: Psf, path: &PathBuf| all.and(read(path)?).map_err(|error| error.about(path));
        let psf = self.psf[1..].iter().try_fold(read(&self.psf[0])?, joined)?;
        if psf.taps().ndim() == 3 {
            let input = self.as_volumes(input)?;
            let psf = psf.for_layout(&input.layout()).map_err(|error| error.about(&input.path))?;
            return Ok((input, psf, None));
        }
        let voxel = [("pixel_size", self.pixel_size.is_some()), ("z_step", self.optics.z_step.is_some())];
        refuse_unused(&voxel, "only a PSF of three axes is brought to the input's voxel size")?;
        let psf = psf.for_layout(&input.layout()).map_err(|error| error.about(&self.psf[0]))?;
        Ok((input, psf, None))
    }
}

pub fn run(inputs: &[PathBuf], request: &Request, context: &Context) -> Result<Summary> {
    let (listing, started) = (Listing::of(inputs)?, Instant::now());
    let paths = &listing.files;
    let mut outputs = Outputs::new(paths.iter().chain(request.psf));
    let (input, psf, optics) = request.open(open_frames(paths, request.dataset)?.with_axes(request.axes)?)?;
    let (layout, rank) = (input.layout(), psf.taps().ndim());

    // Several pictures are one stack, which a PNG cannot hold.
    let like = if paths.len() > 1 && input.format.for_results() == Format::Png {
        Format::Tiff
    } else {
        input.format.for_results()
    };
    let format = request.format.unwrap_or(like).holding(&layout.notes);
    let (path, folder): (PathBuf, Option<&Path>) = match request.destination {
        Destination::File(path) => (path.clone(), None),
        Destination::Folder(folder) => (folder.join(format.name("restored")), Some(folder)),
    };
    // A stack's light is gathered into peaks far above its own range.
    let mut output = outputs
        .begin(&path, &Layout { depth: if rank == 3 { Depth::Float } else { layout.depth }, ..layout.clone() })?;
    if let Some(folder) = folder {
        write_psf(
            &folder.join(format.holding(&Notes::default()).name("psf")),
            &psf,
            &layout.notes.calibration,
            &mut outputs,
        )?;
    }
    let mut job = || -> Result<_> {
        if rank == 3 {
            let restoration = restore(&input, &psf, request.sigma, &mut output, context)?;
            return Ok((volume_preview(&restoration), restoration));
        }
        let mut excerpt = Excerpt::new(&input, rank, &mut output)?;
        let restoration = restore(&input, &psf, request.sigma, &mut excerpt, context)?;
        Ok((Some(restoration_preview(excerpt, &restoration)?), restoration))
    };
    let (preview, restoration) = job().map_err(|error| error.about(&inputs[0]))?;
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
    Summary::of_deconvolution(lines, &record, &restoration.judgement, &request.destination, outputs)
        .map(|summary| summary.after(&listing))
}
