//! Several files, or a folder of them, as one stack of frames.

use std::ops::Range;
use std::path::PathBuf;

use super::format::Format;
use super::input::Input;
use super::listing::Listing;
use super::recent::Recent;
use super::tiff;
use crate::error::{Error, Result};
use crate::frames::{AxisKind, Layout, Source, describe};

/// Opens files and folders as one array: with OME metadata, as that says. Otherwise single frames are stacked, and stacks
/// are joined end to end. Of each file, the `dataset` is taken.
///
/// # Errors
/// As [`Input::open_dataset`], or if the files' frames differ in size or bit depth.
pub fn open_frames(paths: &[PathBuf], dataset: Option<&str>) -> Result<Input> {
    let paths = Listing::of(paths)?.files;
    let path = paths.first().ok_or_else(|| Error::Usage("no input was given".into()))?;
    if paths.len() == 1 {
        return Input::open_dataset(path, dataset);
    }
    if Format::of(path)? == Format::Tiff
        && let Some(image) = tiff::open(&paths, dataset).map_err(|error| error.about(path))?
    {
        return Input::new(path, Format::Tiff, image);
    }
    let first = Input::open_dataset(path, dataset)?;
    let stacked = |layout: Layout| match layout.picture_axes() {
        axes if matches!(axes[0], AxisKind::T | AxisKind::Z) => Layout { axes: Some(layout.stack_axes()), ..layout },
        axes => {
            let axes = std::iter::once(AxisKind::T).chain(axes.iter().copied()).collect();
            Layout { shape: [vec![1], layout.shape].concat(), axes: Some(axes), ..layout }
        }
    };
    let mut layout = stacked(first.layout());
    let mut starts = vec![0, layout.size()];
    for path in &paths[1..] {
        let own = stacked(Input::open_dataset(path, dataset)?.layout);
        if (&own.shape[1..], own.depth) != (&layout.shape[1..], layout.depth) {
            let [own, others] =
                [&own, &layout].map(|layout| format!("{} ({:?})", describe(&layout.shape[1..]), layout.depth));
            return Err(Error::file(
                path,
                format!("its frames are {own}, but those of {} are {others}; all must be alike", first.path.display()),
            ));
        }
        layout.shape[0] += own.shape[0];
        layout.notes.names.extend(own.notes.names);
        starts.push(layout.size());
    }
    if layout.notes.names.len() != layout.shape[0] {
        layout.notes.names.clear();
    }
    layout.notes.trace_headers = None;
    Ok(Input { source: Box::new(Joined::new(paths, dataset, starts, &layout)), layout, ..first })
}

impl Input {
    /// The same array, but holding neither its file nor its decoded values between reads, so that a
    /// program can have any number of them.
    #[must_use]
    pub fn closed(self) -> Self {
        let dataset = self.layout.notes.dataset.as_deref();
        let joined = Joined::new(vec![self.path.clone()], dataset, vec![0, self.layout.size()], &self.layout);
        Self { source: Box::new(joined), ..self }
    }
}

/// Files are opened only while they are read, so a folder may hold any number.
struct Joined {
    paths: Vec<PathBuf>,
    dataset: Option<String>,
    /// Where each file's values begin, and where the last one's end.
    starts: Vec<usize>,
    layout: Layout,
    /// Those that were read only in part.
    open: Recent<Input>,
}

impl Joined {
    fn new(paths: Vec<PathBuf>, dataset: Option<&str>, starts: Vec<usize>, layout: &Layout) -> Self {
        Self { paths, dataset: dataset.map(Into::into), starts, layout: layout.clone(), open: Recent::new() }
    }

    /// The values in `range` of one file.
    fn read_file(&self, file: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let (path, size) = (&self.paths[file], self.starts[file + 1] - self.starts[file]);
        let open = || match Input::open_dataset(path, self.dataset.as_deref())? {
            input if input.layout.size() == size => Ok(input),
            _ => Err(Error::file(path, "the file changed while it was being read")),
        };
        if range.len() == size {
            return open()?.read(range);
        }
        self.open.get(file, open)?.read(range)
    }
}

impl Source for Joined {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let first = self.starts.partition_point(|&start| start <= range.start) - 1;
        let mut values = Vec::new();
        for file in (first..self.paths.len()).take_while(|&file| self.starts[file] < range.end) {
            let (start, end) = (self.starts[file], self.starts[file + 1]);
            let part = self.read_file(file, range.start.max(start) - start..range.end.min(end) - start)?;
            if values.is_empty() { values = part } else { values.extend(part) }
        }
        Ok(values)
    }
}
