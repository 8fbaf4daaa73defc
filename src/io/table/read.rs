//! Reading tables as people save them.

use std::path::Path;

use super::column::{Column, brightness};
use super::header::Frame;
use super::number::{Marks, other};
use super::rows::{Row, Text, on_line};
use crate::error::{At, Error, Result, require};
use crate::frames::{Array, ArrayExt, Axes, Labels, Layout, Notes, Signal, Source};

/// The most bytes in a table, which is read whole.
const LARGEST_TABLE: u64 = 1 << 30;

/// A first row of numbers is a header if a sample would look so less often than this.
const BY_CHANCE: f64 = 1e-3;

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    require!(
        path.metadata().at(path)?.len() <= LARGEST_TABLE,
        "a table may have {LARGEST_TABLE} bytes; save it as .npy"
    );
    let bytes = std::fs::read(path).at(path)?;
    Ok(Box::new(parse(&encoding_rs::UTF_8.decode(&bytes).0)?))
}

fn parse(text: &str) -> Result<Signal> {
    let mut table = Table::read(Text::new(text), None)?;
    if table.is_one_column_of_commas()? {
        table = Table::read(table.text.unsplit(), None)?;
    }
    if let thousands @ Some(_) = table.thousands()? {
        table = Table::read(table.text, thousands)?;
    }
    table.name_columns();
    let (traces, labels) = table.traces()?;

    let mut values = Vec::with_capacity(traces.len() * table.frame.data.len());
    for &place in &traces {
        values.extend(std::mem::take(&mut table.columns[place].values).into_iter().map(|value| value as f32));
    }
    let names = traces.iter().filter(|_| table.has_header).map(|&place| table.columns[place].name.clone()).collect();
    let notes = Notes { names, labels: table.labels(&labels), ..Notes::default() };
    let layout = Layout { axes: Some(Axes::standard(1, 1, false)), notes, ..Layout::default() };
    Ok(Signal::new(Array::new(&[traces.len(), table.frame.data.len()], values), layout))
}

struct Table<'a> {
    text: Text<'a>,
    frame: Frame,
    columns: Vec<Column>,
    has_header: bool,
}

impl<'a> Table<'a> {
    fn read(text: Text<'a>, thousands: Option<char>) -> Result<Self> {
        let frame = Frame::find(text)?;
        let (width, length) = (frame.width, frame.data.len());
        // A row takes a separator for each cell, unless it is blank or cut short.
        require!(width * length <= 2 * text.len(), "most of its rows have fewer than the {width} cells of the longest");
        let columns = (0..width).map(|_| Column { values: Vec::with_capacity(length), ..Column::default() }).collect();
        let mut table = Self { text, frame, columns, has_header: false };
        for row in table.rows() {
            if row.cells().skip(width).any(|cell| !cell.is_empty()) {
                return Err(on_line(row.line(), &format!("it has more than the {width} columns that the others have")));
            }
            table.columns.iter_mut().enumerate().for_each(|(place, column)| column.push(&row, place, thousands));
        }
        Ok(table)
    }

    fn rows(&self) -> impl Iterator<Item = Row> + use<'a> {
        self.text.rows().take(self.frame.data.end).skip(self.frame.data.start)
    }

    /// The columns that have numbers, with their places.
    fn numeric(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns
            .iter()
            .enumerate()
            .filter(|(place, column)| self.frame.numeric[*place] && column.numbers().next().is_some())
    }

    /// `19,8` may be two whole numbers or one with a decimal comma. Only `19,08`, or `19` alone, shows which.
    fn is_one_column_of_commas(&self) -> Result<bool> {
        let whole = self.columns.iter().all(|column| column.marks.iter().all(|(marks, _)| *marks == Marks::None));
        if self.text.separator != b',' || !whole || self.numeric().count() < self.frame.width.max(2) {
            return Ok(false);
        }
        let under_half = self.frame.above.last().is_some_and(|above| 2 * above.len() == self.frame.width);
        let shows = |row: Row| {
            (row.cell(1).len() > 1 && row.cell(1).starts_with('0')) || (under_half && row.len() == 1 && !row.is_blank())
        };
        let lone = self.frame.width == 2 && self.rows().any(shows);
        require!(
            lone || !under_half,
            "it has half as many names as columns, so a comma may stand between columns or before decimals; name each column, \
             or save it with decimal points"
        );
        Ok(lone)
    }

    /// The mark that stands between thousands, if there is one.
    fn thousands(&self) -> Result<Option<char>> {
        let line = |wanted: Marks| {
            self.numeric()
                .flat_map(|(_, column)| &column.marks)
                .filter(|(marks, _)| *marks == wanted)
                .map(|seen| seen.1)
                .min()
        };
        let decimal = |mark| line(Marks::Decimal(mark)).or(line(Marks::Grouped(mark)));
        let mixed =
            |line| on_line(line, "points and commas are both used in numbers; save it without thousands separators");
        for mark in ['.', ','] {
            let (rival, doubtful) = (decimal(other(mark)), line(Marks::Doubtful(other(mark))));
            match (decimal(mark), rival, doubtful) {
                (Some(own), Some(rival), _) => return Err(mixed(own.max(rival))),
                (Some(_), _, Some(line_of_doubt)) => {
                    // Between commas, nobody puts decimal commas in quotes beside decimal points.
                    let shown = line(Marks::Grouped(mark)).is_some() || (mark == '.' && self.text.separator == b',');
                    return if shown { Ok(Some(other(mark))) } else { Err(mixed(line_of_doubt)) };
                }
                (Some(_), ..) => return Ok(None),
                _ => {}
            }
        }
        // Every mark has three digits after it. Where decimals are written so, a whole number has them too.
        let beside_whole = self.numeric().any(|(_, column)| column.unmarked > 0 && column.marks.len() > 1);
        match [',', '.'].map(|mark| line(Marks::Doubtful(mark))) {
            [Some(line), Some(_)] => Err(mixed(line)),
            [Some(line), _] | [_, Some(line)] if beside_whole => Err(doubt(line)),
            [Some(line), _] if self.text.separator != b';' => Err(doubt(line)),
            // Semicolons go with decimal commas.
            [_, Some(line)] if self.text.separator == b';' => Err(doubt(line)),
            _ => Ok(None),
        }
    }

    /// Takes the names from the header, which may be a first row of numbers.
    fn name_columns(&mut self) {
        let last = self.numeric().last().map_or(0, |(place, _)| place);
        let mut header = self.frame.header(last).cloned();
        // R names all columns but that of the rows' names.
        if header.is_none() && last > 0 && (!self.frame.numeric[0] || self.columns[0].is_index(true, false)) {
            header = self
                .frame
                .above
                .last()
                .filter(|above| above.len() + 1 == self.frame.width && above.len() > 1)
                .map(Row::indented);
        }
        if self.begins_with_names(header.is_some()) {
            header = header.or_else(|| self.rows().next());
            let skipped = 1 + self.rows().skip(1).take_while(Row::is_blank).count();
            self.frame.data.start += skipped;
            self.columns.iter_mut().for_each(|column| drop(column.values.drain(..skipped)));
        }
        if let Some(header) = header {
            self.columns.iter_mut().enumerate().for_each(|(place, column)| column.name = header.cell(place).into());
            self.has_header = true;
        }
    }

    /// Whether the first row of numbers is names, or `under` a header, more of them.
    fn begins_with_names(&self, under: bool) -> bool {
        let (Some(row), 2..) = (self.rows().next(), self.frame.data.len()) else { return false };
        let (first, numeric) = (&self.columns[0], self.numeric().map(|(_, column)| column));
        let named: Vec<&Column> = numeric.skip_while(|column| column.values[0].is_nan()).collect();
        let names = || named.iter().map(|column| column.values[0]);
        let chance: f64 = named.iter().map(|column| column.chance_of_first()).product();
        if named.is_empty() || names().any(f64::is_nan) {
            return false;
        }
        // Above the rows' numbers or times, a header's cell is empty, and a sample's is in step.
        if first.is_index(true, false) && self.frame.width > 1 {
            if row.cell(0).is_empty() {
                return !under || chance < BY_CHANCE;
            } else if first.values[0] < first.values[1] {
                return false;
            }
        }
        // pandas counts from 0, which in a lone column shows only if that is far from all the rest.
        let counted = names().zip(0..).all(|(name, place)| name == f64::from(place))
            && row.cells().all(|cell| !cell.contains(['.', ',']));
        let steps = || names().zip(names().skip(1)).map(|(before, after)| after - before);
        let one_way = steps().all(|step| step > 0.0) || steps().all(|step| step < 0.0);
        !under
            && if self.frame.width == 1 {
                counted && first.unmarked == 1 && first.begins_far()
            } else {
                counted || (one_way && named.len() > 1 && chance < BY_CHANCE)
            }
    }

    /// The places of the traces, and of the columns that go with them.
    fn traces(&self) -> Result<(Vec<usize>, Vec<usize>)> {
        let last = self.numeric().last().map_or(0, |(place, _)| place);
        let measured = brightness(&self.columns);
        let is_trace = |&place: &usize| {
            let column = &self.columns[place];
            let empty = column.numbers().next().is_none();
            self.frame.numeric[place]
                && !(empty && (place > last || column.fault.is_some() || (self.has_header && column.name.is_empty())))
                && (empty || !column.is_index(place == 0, self.has_header))
                && (measured.is_none() || column.measurement().is_none_or(|own| Some(own) == measured))
        };
        let (mut traces, mut labels): (Vec<usize>, Vec<usize>) = (0..self.frame.width).partition(is_trace);
        if traces.is_empty() {
            traces.push(last);
        }
        labels.retain(|&place| {
            place != traces[0] && (place < last || !self.frame.numeric[place] || !self.columns[place].name.is_empty())
        });
        let varies =
            |place: usize| self.rows().zip(self.rows().skip(1)).any(|(row, next)| row.cell(place) != next.cell(place));
        let shares_rows = |&(place, column): &(usize, &Column)| {
            column.starts_again() || (column.names_traces() && !self.frame.numeric[place] && varies(place))
        };
        if let Some((_, Column { name, .. })) = self.columns.iter().enumerate().find(shares_rows) {
            return Err(Error::Data(format!(
                "its column {name:?} starts again or changes, as if traces shared a column; give each trace one of its own"
            )));
        }
        // A word among times, such as Mean, heads a row that is no sample.
        let clock = labels.first().filter(|&&place| place == 0 && self.frame.numeric[0]);
        match traces.iter().chain(clock).filter_map(|&place| self.columns[place].fault.as_ref()).min() {
            Some((line, cause)) => Err(on_line(*line, cause)),
            None => Ok((traces, labels)),
        }
    }

    /// The text of these columns. Numbers get decimal points, like those that they will be written beside.
    fn labels(&self, places: &[usize]) -> Vec<Labels> {
        let mut texts = vec![String::new(); places.len()];
        for (index, row) in self.rows().enumerate().filter(|_| !places.is_empty()) {
            for (text, &place) in texts.iter_mut().zip(places) {
                match self.columns[place].values[index] {
                    value if value.is_finite() && row.cell(place).contains(',') => *text += &value.to_string(),
                    _ => text.extend(row.cell(place).chars().map(|c| if c == '\n' { ' ' } else { c })),
                }
                text.push('\n');
            }
        }
        places.iter().zip(texts).map(|(&place, text)| Labels::new(&self.columns[place].name, &text)).collect()
    }
}

fn doubt(line: u64) -> Error {
    on_line(
        line,
        "a mark before three digits may stand for thousands or for decimals; save it with decimal points alone",
    )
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
            "a;b\n1,5;4\n-2;0,25\n7;1.000,0\n",
            "a,b\n1.5,4\n-2,0.25\n7,\"1,000.0\"\n",
            ",sec,a,b\n0,0.0,1.5,4\n1,0.1,-2,0.25\n2,0.5,7,1000\n",
            ",17,4\n0,1.5,4\n1,-2,0.25\n2,7,1000\n",
            ",a,b\n0,1.5,4\n1,-2,0.25\n0,7,1000\n",
            "time,a,b\n0.0,1.5,4\n0.1,-2,0.25\n0.2,7,\"1,000\"\n",
            "rate,30\n\na,b\n1.5,4\n-2,0.25\n7,1000\n",
            " ,Label,Area1,Mean1,Max1,Area(b),Mean(b),Slice\n1,x,9,1.5,3,5,4,1\n2,x,9,-2,1,5,0.25,2\n3,x,9,7,8,5,1000,3\n",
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

    /// With -1 for a missing value.
    fn traces(text: &str) -> Array {
        Array::from(parse(text).unwrap()).mapv_into(|value| if value.is_nan() { -1.0 } else { value })
    }

    #[test]
    fn names_come_from_the_header_and_not_from_settings_above_it() {
        for text in
            ["Rate,30,x\nGain,2,y\n\ntime,a,b\n0,5.1,1\n1,2.2,3\n", "a b\n\"1\" 5.1 2.2\n\"2\" 1.5 3\n\"3\" 2 1\n"]
        {
            assert_eq!(parse(text).unwrap().layout().notes.names, ["a", "b"], "{text:?}");
        }
    }

    #[test]
    fn cells_that_begin_late_or_never_keep_their_place() {
        let expected = Array::new(&[3, 4], vec![5., 1., 3., 2., -1., -1., -1., 6., -1., -1., 8., 7.]);
        for text in [
            "a,b,c\n5,,\n1,,\n3,,8\n2,6,7\n",
            "5,NA,NA\n1,NA,NA\n3,NA,8\n2,6,7",
            "t\ta\tb\tc\n0\t5\t\t\n1\t1\t\t\n2\t3\t\t8\n3\t2\t6\t7",
        ] {
            assert_eq!(traces(text), expected, "{text:?}");
        }
        assert_eq!(traces("a\n3\n\"\"\n1\n").into_values(), [3., -1., 1.]);
        assert_eq!(traces("a,b,c\n3,,1\n1,,4\n").into_values(), [3., 1., -1., -1., 1., 4.]);
    }

    #[test]
    fn a_header_of_numbers_is_no_sample_but_whole_numbers_among_their_like_are() {
        let rows = |point: &str| {
            (0..40).map(|i| format!("{}{point},{}{point}\n", 20 + i * 7 % 11, 20 + i * 5 % 13)).collect::<String>()
        };
        for (first, point, length) in [
            ("1,2", ".5", 40),
            ("21,22", ".5", 40),
            ("400.5,410", "", 40),
            ("410,400", "", 40),
            ("45.5,50.5", ".5", 41),
            ("21,22", "", 41),
            ("0,0", ".5", 41),
        ] {
            assert_eq!(traces(&format!("{first}\n{}", rows(point))).shape(), [2, length], "{first} above {point}");
        }
    }

    #[test]
    fn a_comma_is_read_as_its_table_shows_or_not_at_all() {
        for (text, expected) in [
            ("a\n19,8\n20\n7,5", [19.8, 20., 7.5]),
            ("1,08\n3,5\n2,25", [1.08, 3.5, 2.25]),
            ("a;\n1,075;\n9,125;\n2,500;", [1.075, 9.125, 2.5]),
        ] {
            assert_eq!(traces(text).into_values(), expected, "{text:?}");
        }
        for (text, cause) in [
            ("a\n19,8\n20,1\n7,5", "decimals"),
            ("a,b\n19,8,3,1\n20,1,4,2\n7,5,9,9", "decimals"),
            ("a,b\n\"1,075\",5\n899,3\n7,4", "thousands"),
            ("a;b\n1.075;5\n899;3\n7;4", "thousands"),
            ("Counts\n1,503\n1,535\n1,027", "thousands"),
            ("a;b\n1.629;1.193\n1.033;1.666\n1.780;1.417", "thousands"),
            ("time,cell,value\n0,A,1.2\n0,B,50.1\n1,A,1.4\n1,B,50.9", "shared a column"),
            ("Frame,a\n1,5.1\n2,5.9\n3,5.3\n4,5.6\n5,5.2\nMean,5.5", "line 7"),
            ("a\tb\n1,075\t5\n1,899\t3\n1,007\t4", "thousands"),
            ("time,cell,value\n0,1,5.5\n1,1,3.5\n0,2,4.5\n1,2,8.5", "starts again"),
        ] {
            assert!(parse(text).err().is_some_and(|error| error.to_string().contains(cause)), "{text:?}");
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
