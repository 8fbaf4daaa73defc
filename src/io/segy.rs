//! SEG-Y, revisions 0 to 2: traces of one length, each after a header of its own. Positions count bytes from 1, as the
//! standard does.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::encoder::{Encoder, Written};
use super::raw::{IBM, Number, to_ibm};
use crate::error::{At, Error, Result, require};
use crate::frames::{Axes, Layout, Notes, Source};

/// The bytes of a page of text, of the file's two headers together, and of a trace's header.
const TEXT: u64 = 3200;
const HEADERS: usize = 3600;
const TRACE_HEADER: usize = 240;

/// Where the file's header has the code of the samples' type, and the code of IEEE floats.
const FORMAT: usize = 3225;
const IEEE: u16 = 5;

/// The type of each code, from 1.
const NUMBERS: [Option<(char, usize)>; 16] = [
    Some((IBM, 4)),
    Some(('i', 4)),
    Some(('i', 2)),
    None,
    Some(('f', 4)),
    Some(('f', 8)),
    Some(('i', 3)),
    Some(('i', 1)),
    Some(('i', 8)),
    Some(('u', 4)),
    Some(('u', 2)),
    Some(('u', 8)),
    None,
    None,
    None,
    Some(('u', 1)),
];

struct Survey {
    layout: Layout,
    file: Mutex<File>,
    number: Number,
    /// The bytes before the first trace, and before each trace's samples.
    start: u64,
    header: usize,
}

/// The unsigned number of so many bytes at a `position`.
fn field(bytes: &[u8], position: usize, length: usize, big_endian: bool) -> u64 {
    let (own, push) = (bytes[position - 1..][..length].iter(), |number: u64, &byte: &u8| number << 8 | u64::from(byte));
    if big_endian { own.fold(0, push) } else { own.rev().fold(0, push) }
}

pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    Ok(Box::new(Survey::open(path)?))
}

impl Survey {
    fn open(path: &Path) -> Result<Self> {
        let (mut file, mut head) = (File::open(path).at(path)?, [0; HEADERS + TRACE_HEADER]);
        require!(
            file.read_exact(&mut head).is_ok(),
            "not a SEG-Y file, or one that is cut short before its first trace"
        );
        // The code is small, which shows the order of the bytes.
        let big_endian = head[FORMAT - 1] == 0;
        let field = |position, length| field(&head, position, length, big_endian);
        let code = field(FORMAT, 2);
        let (kind, bytes) = NUMBERS.get((code as usize).wrapping_sub(1)).copied().flatten().ok_or_else(|| {
            Error::Data(format!("not a SEG-Y file, or one whose samples are of a type that is not read ({code})"))
        })?;
        // Before the revision that gave them a meaning, fields may hold anything.
        let revision = head[3500].max(if big_endian { 0 } else { head[3501] });
        let since = |first: u8, position, length| {
            Some(field(position, length)).filter(|&value| (first..=2).contains(&revision) && value > 0)
        };
        let header = TRACE_HEADER * (1 + since(2, 3507, 2).or(since(2, 3509, 2)).unwrap_or(0) as usize);
        let stated = since(2, 3269, 4).unwrap_or(field(3221, 2));
        let samples = if stated > 0 { stated } else { field(HEADERS + 115, 2) };

        let trailer = TEXT * since(2, 3529, 4).unwrap_or(0);
        let (end, trace) =
            (file.metadata().at(path)?.len().saturating_sub(trailer), header as u64 + samples * bytes as u64);
        // segyio counts further pages of text in a file of revision 0 too, so the count holds if the rest then fits.
        let after_text = HEADERS as u64 + TEXT * field(3505, 2);
        let has_text =
            since(1, 3505, 2).is_some() || end.checked_sub(after_text).is_some_and(|held| held.is_multiple_of(trace));
        let start = since(2, 3521, 8).unwrap_or(if has_text { after_text } else { HEADERS as u64 });
        let held = end.saturating_sub(start);
        require!(
            start >= HEADERS as u64 && held > 0 && held.is_multiple_of(trace),
            "it does not hold whole traces of {samples} samples; it is cut short, or its traces differ in length"
        );
        let notes = Notes { trace_headers: Some(path.to_owned()), ..Notes::default() };
        let shape = [held / trace, samples].map(|length| length as usize);
        Ok(Self {
            layout: Layout { axes: Some(Axes::standard(1, 1, false)), notes, ..Layout::new(&shape) },
            file: Mutex::new(file),
            number: Number { kind, bytes, big_endian },
            start,
            header,
        })
    }

    /// The bytes of a trace with its header.
    fn stride(&self) -> usize {
        self.header + self.layout.shape[1] * self.number.bytes
    }

    /// Where a trace's header begins.
    fn place(&self, trace: usize) -> u64 {
        self.start + (trace * self.stride()) as u64
    }

    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; (range.end - range.start) as usize]);
        let read = file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|cause| Error::Data(format!("it could not be read ({cause})")))
    }
}

impl Source for Survey {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        // The length in a trace's header is often that from before it was cut, but then it is in all of them.
        let length = |trace: &[u8]| field(trace, 115, 2, self.number.big_endian);
        let (samples, first) =
            (self.layout.shape[1], length(&self.bytes(self.start..self.start + TRACE_HEADER as u64)?));
        let (traces, mut values) = (range.start / samples..range.end.div_ceil(samples), Vec::new());
        for (index, trace) in
            traces.clone().zip(self.bytes(self.place(traces.start)..self.place(traces.end))?.chunks(self.stride()))
        {
            require!(
                [first, 0].contains(&length(trace)) || first == 0,
                "trace {} has another length than the first; all must be alike",
                index + 1
            );
            values.extend(self.number.decode(&trace[self.header..])?);
        }
        values.drain(..range.start % samples);
        values.truncate(range.len());
        Ok(values)
    }
}

/// Writes traces under the headers of the file that they came from: as IBM floats if it has those, and otherwise IEEE.
pub struct Writer {
    survey: Survey,
    file: BufWriter<File>,
    /// The number of samples so far.
    written: usize,
}

impl Writer {
    pub fn new(file: File, layout: &Layout) -> Written<Self> {
        let survey = layout.notes.trace_headers.as_deref().map(Survey::open).transpose()?;
        let Some(survey) = survey.filter(|survey| survey.layout.shape == layout.shape) else {
            return Err(
                "only the traces of one whole SEG-Y file have headers to be written with; write it as .npy".into()
            );
        };
        let (mut head, mut file) = (survey.bytes(0..survey.start)?, BufWriter::new(file));
        if survey.number.kind != IBM {
            let code = if survey.number.big_endian { IEEE.to_be_bytes() } else { IEEE.to_le_bytes() };
            head[FORMAT - 1..][..2].copy_from_slice(&code);
        }
        file.write_all(&head)?;
        Ok(Self { survey, file, written: 0 })
    }
}

impl Encoder for Writer {
    fn write(&mut self, values: &[f32]) -> Written {
        let (survey, samples) = (&self.survey, self.survey.layout.shape[1]);
        for &value in values {
            if self.written.is_multiple_of(samples) {
                let start = survey.place(self.written / samples);
                self.file.write_all(&survey.bytes(start..start + survey.header as u64)?)?;
            }
            let bits = if survey.number.kind == IBM { to_ibm(value) } else { value.to_bits() };
            self.file.write_all(&if survey.number.big_endian { bits.to_be_bytes() } else { bits.to_le_bytes() })?;
            self.written += 1;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Written {
        let end = self.survey.place(self.survey.layout.shape[0]);
        let original = self.survey.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        original.seek(SeekFrom::Start(end))?;
        std::io::copy(original, &mut self.file)?;
        Ok(self.file.flush()?)
    }
}
