//! Reading tables as people save them.

use std::path::Path;

use csv::StringRecord;

use super::cell::number;
use crate::error::{At, Error, Result, require};
use crate::frames::{Array, ArrayExt, Axes, Layout, Notes, Signal, Source};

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

/// One line's cells, and the number in each.
struct Row {
    cells: StringRecord,
    numbers: Vec<Option<f64>>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    fn number(&self, column: usize) -> Option<f64> {
        *self.numbers.get(column)?
    }

    fn count(&self) -> usize {
        self.numbers.iter().flatten().count()
    }

    /// The number of columns up to the last number.
    fn reach(&self) -> usize {
        self.numbers.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    fn is_blank(&self) -> bool {
        self.cells.iter().all(str::is_empty)
    }

    /// NaN for an empty cell. A row that ends before the column may have been cut short.
    fn value(&self, column: usize) -> Result<f32> {
        let missing = (self.is_blank() || self.cells.get(column) == Some("")).then_some(f64::NAN);
        self.number(column).filter(|value| !value.is_infinite()).or(missing).map(|value| value as f32).ok_or_else(
            || {
                let shown: String = self.cell(column).chars().take(40).collect();
                self.error(&format!(
                    "{shown:?} in column {} is not a finite number; put one there, or NaN if it is missing",
                    column + 1
                ))
            },
        )
    }

    fn error(&self, cause: &str) -> Error {
        Error::Data(format!("line {}: {cause}", self.cells.position().map_or(0, csv::Position::line)))
    }
}

fn parse(text: &str) -> Result<Signal> {
    let rows: Vec<Row> =
        split(text)?.into_iter().map(|cells| Row { numbers: cells.iter().map(number).collect(), cells }).collect();
    let places: Vec<usize> = (0..rows.len()).filter(|&place| !rows[place].is_blank()).collect();
    let written: Vec<&Row> = places.iter().map(|&place| &rows[place]).collect();
    let (header, first, width) = header_and_data(&written)?;
    // Blank rows between rows of data are missing samples.
    let (data, written) = (&rows[places[first]..=places[places.len() - 1]], &written[first..]);
    let name = |column: usize| header.map(|header| header.cell(column));
    let (indices, traces): (Vec<usize>, Vec<usize>) =
        (0..width).partition(|&column| width > 1 && is_index(name(column), column, written));

    let marked = |mark: char| data.iter().find(|row| traces.iter().any(|&column| row.cell(column).contains(mark)));
    if let (Some(row), Some(_)) = (marked(','), marked('.')) {
        return Err(row.error("a number has a comma, and points are used too; save it without thousands separators"));
    }
    let values =
        traces.iter().flat_map(|&column| data.iter().map(move |row| row.value(column))).collect::<Result<_>>()?;
    let index = |&column: &usize| {
        let plain = |row: &Row| row.cell(column).replace(',', if row.number(column).is_some() { "." } else { "," });
        (name(column).unwrap_or_default().to_owned(), data.iter().map(plain).collect())
    };
    let notes = Notes {
        names: traces.iter().copied().filter_map(name).map(str::to_owned).collect(),
        indices: indices.iter().map(index).collect(),
        ..Notes::default()
    };
    let layout = Layout { axes: Some(Axes::standard(1, 1, false)), notes, ..Layout::default() };
    Ok(Signal::new(Array::new(&[traces.len(), data.len()], values), layout))
}

/// The header if there is one, the first row of data, and the number of columns up to the last of numbers.
fn header_and_data<'a>(rows: &[&'a Row]) -> Result<(Option<&'a Row>, usize, usize)> {
    let later = &rows[rows.len() / 2..];
    let width = later.iter().map(|row| row.reach()).max().unwrap_or(0);
    require!(width > 0, "it holds no rows of numbers; a table has one trace per column");
    // A title may hold a number or two, but a row of data is at least half numbers.
    let usual = later.iter().map(|row| row.count()).max().unwrap_or(0);
    let mut first = rows.iter().position(|row| row.cells.len() >= width && 2 * row.count() >= usual).unwrap_or(0);
    // Columns may be named by numbers: pandas counts them from 0, and others follow a column of times.
    let mut names = rows[first].cells.iter().take(width).skip_while(|cell| cell.is_empty()).enumerate();
    let counts = names.all(|(i, name)| name == i.to_string());
    let titled = rows[first].number(0).is_none() && later[0].number(0).is_some();
    let full = |row: &&&Row| !row.cell(width - 1).is_empty();
    // Under a header, a word in place of the first time is a damaged cell and no second header.
    let heads = is_index_name(rows[first].cell(0)) || rows[..first].last().filter(full).is_none();
    let is_time = titled && heads && is_index(Some(rows[first].cell(0)), 0, &rows[first + 1..]);
    first += usize::from(width > 1 && rows.len() > first + 1 && (counts || is_time));
    if let Some(row) = rows[first..].iter().find(|row| row.reach() > width) {
        return Err(row.error(&format!("it has more than the {width} columns that the others have")));
    }
    // The header is the topmost full row, as one of units may follow it.
    let header = rows[..first].iter().rev().take_while(full).take(if width == 1 { 1 } else { first }).last();
    Ok((header.copied(), first, width))
}

/// The rows that have a value or a separator. The separator is the first of tab, semicolon, comma and space that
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
    rows.retain(|row| row.len() > 1 || row.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}

/// Whether a column is times or row numbers: it is text, or rises and is either named so or
/// comes first and rises in even steps.
fn is_index(name: Option<&str>, column: usize, rows: &[&Row]) -> bool {
    let numbers: Vec<f64> = rows.iter().filter_map(|row| row.number(column)).collect();
    let steps: Vec<f64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let named = name.is_some_and(|name| name.is_empty() || is_index_name(name));
    let mean = steps.iter().sum::<f64>() / steps.len() as f64;
    let even = column == 0 && steps.len() > 1 && steps.iter().all(|step| (step - mean).abs() < 0.5 * mean);
    numbers.is_empty() || even || (named && steps.iter().all(|&step| step >= 0.0 || step.is_nan()))
}

fn is_index_name(name: &str) -> bool {
    let word = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    INDEX_NAMES.iter().any(|own| own.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_as_people_save_them_hold_the_same_traces() {
        for text in [
            "1.5,4\n-2,0.25\n7,1e3\n",
            "a;b\r\n1,5;4\r\n-2;0,25\r\n7;1e3\r\n",
            "Shot 12, line 7\n\n,a,b\n,,\n0,1.5,4\n1,-2,0.25\n\n2,7,1000\n,,\n\n",
            "Time (s)\ta\tb\n(s)\tmV\tmV\n0.0\t1.5\t4\n0.1\t-2\t0.25\n0.5\t7\t1000\n",
            "0,1\n1.5,4,\n-2,0.25,\n7,1000,\n",
            "# a b\n  1.5   4\n -2 0.25\n 7 1000\n",
            "a,time,note,b,more\n1.5,0,,4,x\n-2,1,odd,0.25\n7,5,,1000,y\n",
            "time,400,410\n0,1.5,4\n1,-2,0.25\n2,7,1000\n",
            "time,a,b\nn/a,1.5,4\n1,-2,0.25\n2,7,1000\n",
            "time,a,b\n,1.5,4\n1,-2,0.25\n2,7,1000\n",
            "when,a,b\n10:00,1.5,4\n10:01,-2,0.25\n10:02,7,1000\n",
        ] {
            let expected = Array::new(&[2, 3], vec![1.5, -2., 7., 4., 0.25, 1000.]);
            assert_eq!(Array::from(parse(text).unwrap()), expected, "{text:?}");
        }
    }

    #[test]
    fn missing_values_keep_their_place() {
        for text in ["a,b\n,\n1,9\n,\n3,\n2,6\n,\n", "t;a;b\n0;1;9\n1;NaN;nan\n2;3;\n3;2;6\n"] {
            let found = Array::from(parse(text).unwrap()).mapv_into(|value| if value.is_nan() { -1.0 } else { value });
            assert_eq!(found, Array::new(&[2, 4], vec![1., -1., 3., 2., 9., -1., -1., 6.]), "{text:?}");
        }
    }

    #[test]
    fn a_short_row_or_a_doubtful_number_is_refused_with_its_line() {
        for (text, line) in [
            ("1,9\n3\n2,6\n7,8\n0,1", 2),
            ("1.5,2\n3.5,1.5\n2.5,six\n7.5,8.5", 3),
            ("a;b\n1.5;2\n1,234;3\n0;1", 3),
            ("5,1\n2,3\ninf,2", 3),
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(message.contains(&format!("line {line}")), "{text:?}: {message}");
        }
    }
}
