//! Several files, or a folder of them, as one stack of frames.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::format::Format;
use super::input::Input;
use crate::error::{At, Error, Result};
use crate::frames::{AxisKind, Layout, Notes, Source, describe};

/// The paths, with each folder replaced by its files in natural order (2 before 10). Of a folder's
/// files only those of its commonest format count, so notes and thumbnails are passed over.
///
/// # Errors
/// If a folder cannot be listed or holds nothing that we read.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let each = paths.iter().map(|path| if path.is_dir() { listing(path) } else { Ok(vec![path.clone()]) });
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut paths =
        folder.read_dir().at(folder)?.map(|entry| Ok(entry.at(folder)?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_file() && !name(path).starts_with('.'));
    paths.sort_by(|a, b| natord::compare_ignore_case(&name(a), &name(b)));
    let families = [
        &[Format::Wav][..],
        &[Format::Csv, Format::Tsv],
        &[Format::Npy, Format::Npz],
        &[Format::Tiff, Format::Png, Format::Jpeg],
    ];
    let members = |family: &[Format]| -> Vec<PathBuf> {
        paths.iter().filter(|path| Format::of(path).is_ok_and(|format| family.contains(&format))).cloned().collect()
    };
    let found = families.into_iter().map(members).max_by_key(Vec::len).unwrap_or_default();
    match paths.iter().find_map(|path| Format::of(path).err()) {
        _ if !found.is_empty() => Ok(found),
        Some(unread) => Err(unread),
        None => Err(Error::file(folder, "the folder holds no files")),
    }
}

/// Opens files and folders as one array. Single frames are stacked, and stacks are joined end to end.
///
/// # Errors
/// As [`Input::open`], or if the files' frames differ in size or bit depth.
pub fn open_frames(paths: &[PathBuf]) -> Result<Input> {
    let paths = files(paths)?;
    let first = Input::open(paths.first().ok_or_else(|| Error::Usage("no input was given".into()))?)?;
    if paths.len() == 1 {
        return Ok(first);
    }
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
        let own = stacked(Input::open(path)?.layout);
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
        layout.notes = Notes { names: Vec::new(), ..layout.notes };
    }
    Ok(Input { source: Box::new(Joined::new(paths, starts, &layout)), layout, ..first })
}

impl Input {
    /// The same array, but holding neither its file nor its decoded values between reads, so that a
    /// program can have any number of them.
    #[must_use]
    pub fn closed(self) -> Self {
        let joined = Joined::new(vec![self.path.clone()], vec![0, self.layout.size()], &self.layout);
        Self { source: Box::new(joined), ..self }
    }
}

/// Files are opened only while they are read, so a folder may hold any number.
struct Joined {
    paths: Vec<PathBuf>,
    /// Where each file's values begin, and where the last one's end.
    starts: Vec<usize>,
    layout: Layout,
    /// The last two files that were read only in part, by number. Opening a long stack takes as long
    /// as reading hundreds of its frames, and threads may be on both sides of a join.
    open: Mutex<Vec<(usize, Arc<Input>)>>,
}

impl Joined {
    fn new(paths: Vec<PathBuf>, starts: Vec<usize>, layout: &Layout) -> Self {
        Self { paths, starts, layout: layout.clone(), open: Mutex::default() }
    }

    /// The values in `range` of one file.
    fn read_file(&self, file: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let (path, size) = (&self.paths[file], self.starts[file + 1] - self.starts[file]);
        let open = || match Input::open(path)? {
            input if input.layout.size() == size => Ok(input),
            _ => Err(Error::file(path, "the file changed while it was being read")),
        };
        if range.len() == size {
            return open()?.read(range);
        }
        let mut held = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let input = match held.iter().position(|(own, _)| *own == file) {
            Some(place) => held.remove(place).1,
            None => Arc::new(open()?),
        };
        held.truncate(1);
        held.insert(0, (file, input.clone()));
        drop(held);
        input.read(range)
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
