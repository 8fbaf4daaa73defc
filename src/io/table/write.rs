//! Writing tables, whole or row by row.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use super::number::number;
use crate::error::{At, Result};
use crate::frames::{AxisKind, Layout, Notes};
use crate::io::encoder::Written;
use crate::io::format::Format;
use crate::io::staged::Staged;

/// Text that a spreadsheet will not run as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && number(text, None).is_none();
    if formula { format!("'{text}").into() } else { text.into() }
}

/// Writes each part along the array's first axis as a column, or along its second if the first is named as a trace's.
pub fn write(file: File, layout: &Layout, values: &[f32], format: Format) -> Written {
    let by_rows = matches!(layout.axes.as_deref(), Some([AxisKind::X, _]));
    let (columns, Notes { names, labels, .. }) =
        (if layout.shape.len() == 1 { 1 } else { layout.shape[usize::from(by_rows)] }, &layout.notes);
    let length = values.len() / columns;
    let labels: Vec<_> = labels.iter().filter(|column| column.cells().count() == length).collect();
    let mut writer =
        csv::WriterBuilder::new().delimiter(if format == Format::Tsv { b'\t' } else { b',' }).from_writer(file);
    if names.len() == columns {
        writer
            .write_record(labels.iter().map(|column| &column.name).chain(names).map(|name| inert(name).into_owned()))?;
    }
    let mut cells: Vec<_> = labels.iter().map(|column| column.cells()).collect();
    for row in 0..length {
        let labels = cells.iter_mut().filter_map(Iterator::next).map(|cell| inert(cell).into_owned());
        writer.write_record(labels.chain((0..columns).map(|column| {
            format!("{:?}", values[if by_rows { row * columns + column } else { column * length + row }])
        })))?;
    }
    Ok(writer.flush()?)
}

/// A CSV file that is written row by row.
pub struct Rows {
    staged: Staged,
    writer: csv::Writer<File>,
}

impl Rows {
    /// Begins the file with its header.
    ///
    /// # Errors
    /// If it cannot be written there.
    pub fn create(path: &Path, header: &[impl AsRef<str>]) -> Result<Self> {
        let staged = Staged::new(path)?;
        let mut rows = Self { writer: csv::Writer::from_writer(staged.handle()?), staged };
        rows.write(header).map(|()| rows)
    }

    /// Appends a row.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn write(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let written = cells.into_iter().try_for_each(|cell| self.writer.write_field(&*inert(cell.as_ref())));
        written.and_then(|()| self.writer.write_record(None::<&[u8]>)).at(self.staged.path())
    }

    /// Completes the file, which then only has to be committed.
    ///
    /// # Errors
    /// If the rest cannot be written.
    pub fn finish(mut self) -> Result<Staged> {
        self.writer.flush().at(self.staged.path()).map(|()| self.staged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_never_become_formulas() {
        assert_eq!(["=1+1", "-2.5", "cell 1"].map(inert), ["'=1+1", "-2.5", "cell 1"]);
    }
}
