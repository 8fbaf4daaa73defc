//! A job in pieces, for a scheduler to spread over processes and machines. What must be the same everywhere is learnt once,
//! and travels with the plan.

use serde::{Deserialize, Serialize};

use super::deconvolution::Known;
use crate::context::Context;
use crate::deconvolve::{Event, Pulses, Restoration, SharedRestoration};
use crate::denoise::{Settings, SharedDenoising};
use crate::error::{Error, Result, require};
use crate::frames::{Array, ArrayExt, Axes, AxisKind, Described, Layout, Notes, Signal, Source, Stack, lengths, stats};
use crate::outcome::Outcome;
use crate::report::plot::Figure;
use crate::report::{CellRow, CellTable, EventFormat, EventUnits};
use crate::solve::Division;

/// How an array is cut, and what is done to each piece.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    division: Division,
    /// How a piece is read.
    axes: Option<Axes>,
    alpha: bool,
    job: Job,
}

#[derive(Serialize, Deserialize)]
enum Job {
    Denoise(SharedDenoising),
    Restore(SharedRestoration),
    Find(Pulses, Option<EventFormat>),
}

/// What one piece gives.
pub struct Piece {
    /// For all that it sees, times its share: where pieces overlap, the result is their sum. Of pulses, the sparse signals.
    pub values: Array,
    /// Their frames are counted in the whole movie.
    pub events: Vec<Event>,
    /// Of calcium traces.
    pub cells: Vec<CellRow>,
    /// Why it should not be trusted.
    pub warning: Option<String>,
}

impl Plan {
    fn new(layout: Layout, division: Division, job: Job) -> Self {
        Self { division, axes: layout.axes, alpha: layout.notes.alpha, job }
    }

    /// For [`denoise`](crate::denoise::denoise). A movie is cut where that cuts it, so the result is the same.
    ///
    /// # Errors
    /// As that.
    pub fn denoise(input: &dyn Source, settings: &Settings, context: &Context) -> Result<Self> {
        let ((shared, division, axes), layout) = (SharedDenoising::learn(input, settings, context)?, input.layout());
        Ok(Self::new(Layout { axes: axes.or(layout.axes), ..layout }, division, Job::Denoise(shared)))
    }

    /// For a known blur. Also returns the restoration of the liveliest of a few pieces, which it was learnt from, and its preview.
    ///
    /// # Errors
    /// As [`restore`](crate::deconvolve::restore).
    pub fn restore(known: &Known, context: &Context) -> Result<(Self, Outcome<Restoration>, Option<Figure>)> {
        let (division, mut layout) =
            (SharedRestoration::division(&known.input, &known.psf, context)?, known.input.layout());
        layout.axes = Some(layout.axes_of_rank(known.psf.taps().ndim()));
        let (mut liveliest, mut most) = (None, f32::NEG_INFINITY);
        for piece in division.samples() {
            let values = known.input.read_region(&piece.seen)?;
            let spread = stats::deviation(&values.values()).max(0.0);
            if spread > most {
                (liveliest, most) = (Some(values), spread);
            }
        }
        let sample = Signal::new(liveliest.expect("there is a piece"), layout.clone());
        let input = Described { source: &sample, layout: sample.layout() };
        let (restoration, preview) =
            Known { input, psf: known.psf.clone(), optics: None, sigma: known.sigma }.restore(&mut (), context)?;
        let job = Job::Restore(SharedRestoration::new(&restoration, known.sigma, &division));
        Ok((Self::new(layout, division, job), restoration, preview))
    }

    /// For the sparse signals and the events that `pulses` leave in all of these `frames`.
    ///
    /// # Errors
    /// If several axes count the frames.
    pub fn find(frames: &Stack, pulses: &Pulses, units: &EventUnits, context: &Context) -> Result<Self> {
        let layout = frames.layout.clone();
        let mut division = Division::in_groups(&layout.shape, 0, 1);
        if let Some(axis) = time(&layout.stack_axes())? {
            division = division.along(axis, pulses.cut(frames, context), 0);
        }
        Ok(Self::new(layout, division, Job::Find(pulses.clone(), EventFormat::new(frames, pulses, units))))
    }

    /// The lengths of the pieces' own parts along each axis.
    pub fn parts(&self) -> Vec<Vec<usize>> {
        self.division.parts()
    }

    /// How far a piece sees beyond its own part along each axis, as far as the array reaches.
    pub fn halos(&self) -> Vec<usize> {
        self.division.halos()
    }

    /// How the events of all pieces make a table, if there are any.
    pub fn event_format(&self) -> Option<&EventFormat> {
        if let Job::Find(_, format) = &self.job { format.as_ref() } else { None }
    }

    /// Works on the piece that has these numbers along the axes, given all that it has `seen`.
    ///
    /// # Errors
    /// If that is of another shape, or cannot be read.
    pub fn apply(&self, at: &[usize], seen: &dyn Source, context: &Context) -> Result<Piece> {
        let (tile, layout) = (self.division.piece(at), seen.layout());
        require!(layout.shape == lengths(&tile.seen), "this is not the piece at {at:?}");
        let notes = Notes { alpha: self.alpha, ..Notes::default() };
        let seen = Described { source: seen, layout: Layout { axes: self.axes.clone(), notes, ..layout } };
        let mut values = Vec::with_capacity(seen.layout.size());
        let judgement = match &self.job {
            Job::Denoise(shared) => Some(shared.apply(&seen, &mut values, context)?),
            Job::Restore(_) if is_missing(&seen)? => {
                values.resize(seen.layout.size(), f32::NAN);
                None
            }
            Job::Restore(shared) => shared.apply(&seen, &mut values, context)?,
            Job::Find(pulses, _) => {
                return find(
                    &seen,
                    time(&seen.layout.stack_axes())?.map_or(0, |axis| tile.own[axis].start),
                    pulses,
                    context,
                );
            }
        };
        let warning = judgement.and_then(|judgement| judgement.warning().map(Into::into));
        let values = self.division.share(&tile, Array::new(&seen.layout.shape, values));
        Ok(Piece { values, events: Vec::new(), cells: Vec::new(), warning })
    }

    /// The plan, for a process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(&(env!("CARGO_PKG_VERSION"), self)).expect("a plan is plain data")
    }

    /// Undoes [`to_bytes`](Self::to_bytes).
    ///
    /// # Errors
    /// If they are from another release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let plan = rmp_serde::from_slice::<(String, Self)>(bytes)
            .ok()
            .filter(|(version, _)| version == env!("CARGO_PKG_VERSION"));
        plan.map(|(_, plan)| plan)
            .ok_or_else(|| Error::Backend("the plan is from another release; install the same one everywhere".into()))
    }
}

fn is_missing(piece: &dyn Source) -> Result<bool> {
    Ok(piece.read(0..1)?[0].is_nan() && piece.read(0..piece.layout().size())?.iter().all(|value| value.is_nan()))
}

/// The place of the axis that counts frames.
fn time(axes: &Axes) -> Result<Option<usize>> {
    match (0..axes.len()).filter(|&axis| axes[axis] == AxisKind::T).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [axis] => Ok(Some(axis)),
        _ => Err(Error::Data(format!("work in pieces needs one axis of frames, but the axes are {axes}"))),
    }
}

/// `first` is the number of the piece's first frame.
fn find(piece: &dyn Source, first: usize, pulses: &Pulses, context: &Context) -> Result<Piece> {
    let frames = Stack::new(piece)?;
    let (mut sparse, mut events, mut cells) = (Vec::new(), Vec::new(), CellTable::counted_from(first));
    let mut take = |found: crate::deconvolve::Found| {
        sparse.extend(found.sparse.into_values());
        events.extend(found.events.into_iter().map(|event| Event { frame: event.frame + first as u32, ..event }));
        cells.add(found.cells);
        Ok(())
    };
    pulses.find(&frames, &mut take, context)?;
    let values = Array::new(&[vec![frames.count()], frames.extent()].concat(), sparse);
    Ok(Piece { values, events, cells: cells.rows().collect(), warning: None })
}
