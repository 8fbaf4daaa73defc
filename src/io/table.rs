//! CSV and TSV: each column is a trace.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use csv::StringRecord;

use super::input::Loaded;
use super::output::Written;
use super::{Format, Staged};
use crate::error::{At, Error, Result, require};
use crate::frames::{Layout, Notes, Source};

/// The most bytes in a table, which is read whole.
const LARGEST_TABLE: u64 = 1 << 30;

/// The first words of the names that columns of times and row numbers go by.
const INDEX_NAMES: [&str; 12] =
    ["time", "times", "timestamp", "t", "index", "frame", "frames", "sample", "date", "seconds", "unnamed", "twt"];

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    require!(
        path.metadata().at(path)?.len() <= LARGEST_TABLE,
        "a table may have {LARGEST_TABLE} bytes; save it as .npy"
    );
    let bytes = std::fs::read(path).at(path)?;
    Ok(Box::new(parse(&encoding_rs::UTF_8.decode(&bytes).0)?))
}

fn parse(text: &str) -> Result<Loaded> {
    let rows = split(text)?;
    let filled = |row: &StringRecord| row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count();
    let width = rows.get(rows.len() / 2).map_or(0, filled);
    let is_data = |row: &StringRecord| {
        filled(row) == width && row.iter().take(width).skip(width.min(2) - 1).all(|cell| number(cell).is_some())
    };
    let mut first = rows
        .iter()
        .position(is_data)
        .ok_or_else(|| Error::Data("it holds no rows of numbers; a table has one trace per column".into()))?;
    // pandas names columns 0, 1, 2 and so on unless told otherwise.
    let names: Vec<&str> = rows[first].iter().take(width).skip_while(|cell| cell.is_empty()).collect();
    first += usize::from(
        width > 1 && rows.len() > first + 1 && names.iter().enumerate().all(|(i, name)| *name == i.to_string()),
    );
    // The header is the topmost full row, as one of units may follow it.
    let header = rows[..first]
        .iter()
        .rev()
        .take_while(|row| filled(row) == width)
        .take(if width == 1 { 1 } else { first })
        .last();
    let skipped = rows[..first].iter().find(|row| {
        width > 1
            && row.len() >= width
            && 2 * row.iter().filter(|cell| cell.contains('.') && number(cell).is_some()).count() >= width
    });
    let (data, line) = (&rows[first..], |row: &StringRecord| row.position().map_or(0, csv::Position::line));
    if let Some(row) = data.iter().find(|row| filled(row) != width).or(skipped) {
        return Err(Error::Data(format!(
            "line {} does not have the {width} numbers that the others have; fill or remove it",
            line(row)
        )));
    }
    let name = |column: usize| header.map(|header| header[column].to_owned());
    let cells = |column: usize| data.iter().map(move |row| &row[column]);

    let indices = (0..width - 1)
        .take_while(|&column| is_index(name(column).as_deref(), column == 0, &cells(column).collect::<Vec<_>>()))
        .count();
    let marks = [',', '.'].map(|mark| data.iter().find(|row| row.iter().skip(indices).any(|cell| cell.contains(mark))));
    if let [Some(row), Some(_)] = marks {
        return Err(Error::Data(format!(
            "line {} has a comma in a number, and points are used too; save it without thousands separators",
            line(row)
        )));
    }
    let mut values = Vec::with_capacity((width - indices) * data.len());
    for (column, row) in (indices..width).flat_map(|column| data.iter().map(move |row| (column, row))) {
        let value = number(&row[column]).filter(|value| value.is_finite());
        let cell: String = row[column].chars().take(40).collect();
        values.push(value.ok_or_else(|| {
            Error::Data(format!(
                "line {}, column {}: {cell:?} is not a finite number; fill it in",
                line(row),
                column + 1
            ))
        })? as f32);
    }
    let plain = |cell: &str| if number(cell).is_some() { cell.replace(',', ".") } else { cell.to_owned() };
    let notes = Notes {
        names: (indices..width).filter_map(name).collect(),
        indices: (0..indices)
            .map(|column| (name(column).unwrap_or_default(), cells(column).map(plain).collect()))
            .collect(),
        ..Notes::default()
    };
    Ok(Loaded {
        layout: Layout { axes: Some("TX".into()), notes, ..Layout::new(&[width - indices, data.len()]) },
        values,
    })
}

/// The rows that are not empty. The separator is the first of tab, semicolon, comma and space that
/// the middle line holds, so titles and decimal commas do not mislead.
fn split(text: &str) -> Result<Vec<StringRecord>> {
    let lines: Vec<&str> =
        text.split(['\n', '\r']).map(str::trim).filter(|line| line.contains(|c: char| c.is_ascii_digit())).collect();
    let middle = lines.get(lines.len() / 2).copied().unwrap_or_default();
    let separator = b"\t;, ".iter().copied().find(|&mark| middle.as_bytes().contains(&mark)).unwrap_or(b',');
    // One column of decimal commas would pass for two of whole numbers, were it not for its zeros.
    let fraction = |line: &&str| line.split_once(',').is_some_and(|(_, tail)| tail.len() > 1 && tail.starts_with('0'));
    let lone = separator == b','
        && middle.matches(',').count() == 1
        && !lines.iter().any(|line| line.contains('.'))
        && lines.iter().any(fraction);
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(if lone { b';' } else { separator }).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut rows = reader
        .from_reader(text.as_bytes())
        .into_records()
        .collect::<csv::Result<Vec<_>>>()
        .map_err(|cause| Error::Data(cause.to_string()))?;
    for row in rows.iter_mut().filter(|_| separator == b' ') {
        let position = row.position().cloned();
        *row = row.iter().filter(|cell| !cell.is_empty() && *cell != "#").collect();
        row.set_position(position);
    }
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}

fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()
}

/// Whether a leading column is times or row numbers: it is text, or rises and is either named so or
/// comes first and rises in even steps.
fn is_index(name: Option<&str>, first: bool, cells: &[&str]) -> bool {
    let numbers: Vec<f64> = cells.iter().filter_map(|cell| number(cell)).collect();
    let steps: Vec<f64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let word = name.map(|name| name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase());
    let named = word.is_some_and(|word| INDEX_NAMES.contains(&word.as_str())) || name == Some("");
    let mean = steps.iter().sum::<f64>() / steps.len() as f64;
    let even = first && steps.len() > 1 && steps.iter().all(|step| (step - mean).abs() < 0.5 * mean);
    numbers.is_empty() || even || (named && steps.iter().all(|&step| step >= 0.0))
}

/// Text that a spreadsheet will not run as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && number(text).is_none();
    if formula { format!("'{text}").into() } else { text.into() }
}

/// Writes each part along the array's first axis as a column.
pub(super) fn write(file: File, layout: &Layout, values: &[f32], format: Format) -> Written {
    let (columns, Notes { names, indices, .. }) =
        (if layout.shape.len() == 1 { 1 } else { layout.shape[0] }, &layout.notes);
    let length = values.len() / columns;
    let indices: Vec<_> = indices.iter().filter(|(_, cells)| cells.len() == length).collect();
    let mut writer =
        csv::WriterBuilder::new().delimiter(if format == Format::Tsv { b'\t' } else { b',' }).from_writer(file);
    if names.len() == columns {
        writer.write_record(indices.iter().map(|(name, _)| name).chain(names).map(|name| inert(name).into_owned()))?;
    }
    for row in 0..length {
        let labels = indices.iter().map(|(_, cells)| inert(&cells[row]).into_owned());
        writer.write_record(labels.chain((0..columns).map(|column| format!("{:?}", values[column * length + row]))))?;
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
    pub fn create(path: &Path, header: &[impl AsRef<[u8]>]) -> Result<Self> {
        let staged = Staged::new(path)?;
        let mut rows = Self { writer: csv::Writer::from_writer(staged.handle()?), staged };
        rows.write(header).map(|()| rows)
    }

    /// Appends a row.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn write(&mut self, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        self.writer.write_record(cells).at(self.staged.path())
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
    fn tables_as_people_save_them_hold_the_same_traces() {
        for text in [
            "1.5,4\n-2,0.25\n7,1e3\n",
            "a;b\r\n1,5;4\r\n-2;0,25\r\n7;1e3\r\n",
            "Shot 12, line 7\n\n,a,b\n0,1.5,4\n1,-2,0.25\n,,\n2,7,1000\n\n",
            "Time (s)\ta\tb\n(s)\tmV\tmV\n0.0\t1.5\t4\n0.1\t-2\t0.25\n0.5\t7\t1000\n",
            "0,1\n1.5,4,\n-2,0.25,\n7,1000,\n",
            "# a b\n  1.5   4\n -2 0.25\n 7 1000\n",
            "when,a,b\n10:00,1.5,4\n10:01,-2,0.25\n10:02,7,1000\n",
        ] {
            let table = parse(text).unwrap();
            assert_eq!(
                (table.layout.shape, table.values),
                (vec![2, 3], vec![1.5, -2., 7., 4., 0.25, 1000.]),
                "{text:?}"
            );
        }
    }

    #[test]
    fn a_gap_or_a_doubtful_number_is_refused_with_its_line() {
        for (text, line) in [
            ("1,9\n3,\n2,6\n7,8\n0,1", 2),
            ("1.5,\n3.5,1.5\n2.5,6.5\n7.5,8.5", 1),
            ("a;b\n1.5;2\n1,234;3\n0;1", 3),
            ("5,1\n2,3\nNaN,2", 3),
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(message.contains(&format!("line {line}")), "{text:?}: {message}");
        }
    }

    #[test]
    fn names_never_become_formulas() {
        assert_eq!(["=1+1", "-2.5", "cell 1"].map(inert), ["'=1+1", "-2.5", "cell 1"]);
    }
}
