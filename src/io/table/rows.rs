//! A table's text as rows of cells. They are split anew for each pass, so that none is kept.

use csv::StringRecord;

use crate::error::Error;

#[derive(Clone, Copy)]
pub struct Text<'a> {
    text: &'a str,
    pub separator: u8,
}

#[derive(Clone)]
pub struct Row(StringRecord);

impl<'a> Text<'a> {
    /// The separator is the first of tab, semicolon, comma and space that the lines around the middle hold, so titles and
    /// decimal commas do not mislead.
    pub fn new(text: &'a str) -> Self {
        let lines = || text.split(['\n', '\r']).filter(|line| line.contains(|c: char| c.is_ascii_digit()));
        let later: Vec<&str> = lines().skip(lines().count() / 2).take(16).collect();
        let holds = |mark: &u8| later.iter().any(|line| line.trim_matches(' ').as_bytes().contains(mark));
        Self { text, separator: b"\t;, ".iter().copied().find(holds).unwrap_or(b',') }
    }

    /// The same with each line as one cell.
    pub fn unsplit(self) -> Self {
        Self { separator: b'\t', ..self }
    }

    pub fn len(self) -> usize {
        self.text.len()
    }

    /// The rows that have a value, a separator, or the two quotes with which a lone cell is empty.
    pub fn rows(self) -> impl Iterator<Item = Row> + 'a {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true);
        // Text in memory, in rows of any length, gives no errors.
        let records = builder.from_reader(self.text.as_bytes()).into_records().flatten();
        let is_space = |cells: &StringRecord| cells.len() == 1 && !cells[0].is_empty() && cells[0].trim().is_empty();
        let row = move |cells: StringRecord| {
            if self.separator != b' ' {
                return Row(cells);
            }
            let mut kept: StringRecord = cells.iter().filter(|cell| !cell.is_empty() && *cell != "#").collect();
            kept.set_position(cells.position().cloned());
            Row(kept)
        };
        records.filter(move |cells| !is_space(cells)).map(row).filter(|row| row.len() > 0)
    }
}

impl Row {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(str::trim)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.0.get(column).unwrap_or_default().trim()
    }

    /// With an empty cell in front.
    pub fn indented(&self) -> Self {
        Self([""].into_iter().chain(self.cells()).collect())
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    pub fn line(&self) -> u64 {
        self.0.position().map_or(0, csv::Position::line)
    }
}

pub fn on_line(line: u64, cause: &str) -> Error {
    Error::Data(format!("line {line}: {cause}"))
}
