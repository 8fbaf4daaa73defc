//! The options of `deconvolve`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::context::Context;
use crate::deconvolve::{Kind, Method, Mgd, Microscope, Optics, Psf, Restoration, Settings, restore_fitted};
use crate::error::{Error, Result, refuse_unused, within};
use crate::frames::{Array, AxisKind, Described, Sink, Source, Stack};
use crate::io::Input;
use crate::outcome::Outcome;
use crate::report::plot::Figure;
use crate::report::{EventUnits, Excerpt, restoration_preview, volume_preview};

/// Those that are no arrays or files.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "`Settings`, `Stack`, `EventUnits` and `Optics` describe them")]
pub struct Deconvolution {
    pub kind: Kind,
    pub method: Method,
    #[serde(flatten)]
    pub mgd: Mgd,
    pub size: Option<usize>,
    pub frames: Option<Range<usize>>,
    pub crop: Vec<Range<usize>>,
    pub channel: Option<usize>,
    pub pixel_size: Option<f32>,
    pub z_step: Option<f32>,
    pub gain: Option<f32>,
    pub offset: Option<f32>,
    pub no_drift: bool,
    /// Whether a long movie's sparse signals are wanted besides its events.
    pub sparse: bool,
    pub sigma: Option<f32>,
    pub na: Option<f32>,
    pub wavelength: Vec<f32>,
    pub index: Option<f32>,
    pub pinhole: Option<f32>,
}

/// What is known of a blur.
pub enum Blur {
    /// It is computed from the optics of such a microscope.
    Computed(Microscope),
    /// It was measured.
    Measured(Psf),
}

/// An input as its blur needs it read.
pub struct Known<'a> {
    /// With the axes and the voxels of a z-stack, if it is one.
    pub input: Described<'a>,
    /// As it applies to that.
    pub psf: Psf,
    /// What it was computed from.
    pub optics: Option<Optics>,
    /// The noise's level, if that is known.
    pub sigma: Option<f32>,
}

impl Deconvolution {
    /// Those that say how a movie's events are written, and whether each is given.
    pub fn of_events(&self) -> [(&'static str, bool); 5] {
        [
            ("pixel_size", self.pixel_size.is_some()),
            ("z_step", self.z_step.is_some()),
            ("gain", self.gain.is_some()),
            ("offset", self.offset.is_some()),
            ("no_drift", self.no_drift),
        ]
    }

    /// Those that pick a part of the input, and whether each is given.
    pub fn of_parts(&self) -> [(&'static str, bool); 3] {
        [("frames", self.frames.is_some()), ("crop", !self.crop.is_empty()), ("channel", self.channel.is_some())]
    }

    fn of_optics(&self) -> [(&'static str, bool); 4] {
        [
            ("na", self.na.is_some()),
            ("wavelength", !self.wavelength.is_empty()),
            ("index", self.index.is_some()),
            ("pinhole", self.pinhole.is_some()),
        ]
    }

    fn check_ranges(&self) -> Result<()> {
        within("pixel_size", self.pixel_size, 1e-9..=1e9)?;
        // A smaller step was meant in micrometres.
        within("z_step", self.z_step, 5.0..=1e6)?;
        within("gain", self.gain, 1e-9..=1e9)?;
        within("offset", self.offset, -1e16..=1e16)
    }

    /// The settings of a blind deconvolution, which applies a `common` signal if it is given one.
    ///
    /// # Errors
    /// If an option is out of range, contradicts another, or would be ignored.
    pub fn blind(&self, common: Option<Array>) -> Result<Settings> {
        self.check_ranges()?;
        refuse_unused(&[&[("sigma", self.sigma.is_some())], &self.of_optics()[..]].concat(), "it goes with `psf`")?;
        let mut settings = Settings { kind: self.kind, method: self.method, mgd: self.mgd, size: self.size, common };
        if self.of_events().iter().any(|&(_, given)| given) {
            if ![Kind::Auto, Kind::Pulses].contains(&settings.validate()?) {
                refuse_unused(&self.of_events(), "only `kind=pulses` has events")?;
            }
            settings.kind = Kind::Pulses;
        }
        settings.validate().map(|_| settings)
    }

    /// The frames of a `source` that a blind deconvolution is to use.
    ///
    /// # Errors
    /// If there are no such frames, or an option has no meaning for them.
    pub fn frames<'a>(&self, source: &'a dyn Source) -> Result<Stack<'a>> {
        let layout = source.layout();
        layout.check()?;
        let one_photograph =
            self.kind == Kind::Burst && layout.axes.is_none() && layout.picture_axes()[0] == AxisKind::Y;
        let mut stack =
            if one_photograph { Stack::with_axes(source, layout.picture_axes()) } else { Stack::new(source) }?;
        if let Some(frames) = &self.frames {
            stack = stack.only_frames(frames.clone())?;
        }
        if let Some(channel) = self.channel {
            stack = stack.only_channel(channel)?;
        }
        if !self.crop.is_empty() {
            stack = stack.only_region(&self.crop)?;
        }
        if stack.extent().len() == 1 {
            refuse_unused(&self.of_events(), "traces have no table of events")?;
        }
        refuse_unused(&[("z_step", self.z_step.is_some() && stack.extent().len() < 3)], "these frames have no depth")?;
        Ok(stack)
    }

    /// How a movie's events are written.
    pub fn units(&self) -> EventUnits {
        let &Self { pixel_size, z_step, gain, offset, no_drift, .. } = self;
        EventUnits { pixel_size, z_step, gain, offset, keep_drift: no_drift }
    }

    /// Checks the options for a blur that is known. `arrays` are further ones of the blind job, and whether each is given.
    ///
    /// # Errors
    /// If one is out of range, or would be ignored.
    pub fn check_known(&self, arrays: &[(&str, bool)]) -> Result<()> {
        self.check_ranges()?;
        let blind =
            [("kind", self.kind != Kind::Auto), ("method", self.method != Method::Auto), ("size", self.size.is_some())];
        let all = [
            &blind[..],
            arrays,
            &self.of_parts(),
            &self.of_events()[2..],
            &[("sparse", self.sparse)],
            &self.mgd.given(),
        ];
        refuse_unused(&all.concat(), "with `psf` the blur is known, and the whole input is restored")
    }

    /// The name of a kind of microscope, or a PSF's file, or one for each channel of a z-stack.
    ///
    /// # Errors
    /// If one cannot be read, or holds no PSF.
    pub fn blur(&self, paths: &[PathBuf]) -> Result<Blur> {
        if let ([_], Some(Ok(microscope))) = (paths, paths.first().and_then(|path| path.to_str()).map(str::parse)) {
            return Ok(Blur::Computed(microscope));
        }
        if let Some(path) = paths.iter().find(|path| path.extension().is_none() && !path.exists()) {
            return Err(Error::file(path, "there is no such file; `psf` takes one, or widefield or confocal"));
        }
        let read = |path: &PathBuf| Psf::new(&Input::open(path)?.kernel()?).map_err(|error| error.about(path));
        self.measured(paths.iter().map(read))
            .map_err(|error| error.about(paths.last().map_or(Path::new(""), |path| path)))
    }

    /// One PSF, or one for each channel of a z-stack.
    ///
    /// # Errors
    /// If there is none, one of them is an error, or optics are given too.
    pub fn measured(&self, each: impl Iterator<Item = Result<Psf>>) -> Result<Blur> {
        refuse_unused(&self.of_optics(), "it goes with `psf=widefield` or `psf=confocal`")?;
        let all = each.reduce(|all, next| all?.and(next?));
        all.unwrap_or_else(|| Err(Error::Usage("`psf` is empty".into()))).map(Blur::Measured)
    }

    /// Fits a `blur` to a `source`, whose axes a user may have `named`.
    ///
    /// # Errors
    /// If they do not go together, or the optics are wrong or would be ignored.
    pub fn known<'a>(&self, source: &'a dyn Source, named: bool, blur: Blur) -> Result<Known<'a>> {
        let mut layout = source.layout();
        layout.check()?;
        if !matches!(&blur, Blur::Measured(psf) if psf.taps().ndim() < 3) {
            layout.axes = if named { layout.axes } else { Some(layout.volume_axes()) };
            layout.notes.calibration = layout.notes.calibration.with_voxel(self.pixel_size, self.z_step);
        } else {
            refuse_unused(&self.of_events()[..2], "only a PSF of three axes is brought to the input's voxel size")?;
        }
        let (psf, optics) = match blur {
            Blur::Computed(microscope) => {
                let &Self { na, index, pinhole, .. } = self;
                let optics = Optics { microscope, na, index, wavelengths: self.wavelength.clone(), pinhole };
                (optics.psf(&layout)?, Some(optics.completed(&layout)?))
            }
            Blur::Measured(psf) => (psf, None),
        };
        Ok(Known { psf: psf.for_layout(&layout)?, input: Described { source, layout }, optics, sigma: self.sigma })
    }
}

impl Known<'_> {
    /// Writes the input without its blur, and draws a part of both.
    ///
    /// # Errors
    /// As [`restore`](crate::deconvolve::restore).
    pub fn restore(&self, output: &mut dyn Sink, context: &Context) -> Result<(Outcome<Restoration>, Option<Figure>)> {
        let (Self { input, psf, sigma, .. }, rank) = (self, self.psf.taps().ndim());
        if rank == 3 {
            let restoration = restore_fitted(input, psf.clone(), *sigma, output, context)?;
            let preview = volume_preview(&restoration);
            return Ok((restoration, preview));
        }
        let mut excerpt = Excerpt::new(input, rank, output)?;
        let restoration = restore_fitted(input, psf.clone(), *sigma, &mut excerpt, context)?;
        let preview = restoration_preview(excerpt, &restoration)?;
        Ok((restoration, Some(preview)))
    }
}
