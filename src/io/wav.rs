//! WAV sound: each channel is a trace.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use waveadapter::header::read_wav_header;
use waveadapter::{SampleFormat, WavSpec, WavWriter};

use super::encoder::Written;
use super::raw::{Number, Raw};
use crate::error::{At, Error, Result, require};
use crate::frames::{Array, ArrayExt, Axes, Depth, Layout, Notes, Signal, Source, describe, read_all};

/// The codes of whole and of floating-point samples. An extensible header has them at the start of its subformat.
const PCM: u16 = 1;
const FLOAT: u16 = 3;

/// 16-bit samples keep their values. Other depths are read in −1..1, as floating-point ones are.
pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    let file = File::open(path).at(path)?;
    let header = read_wav_header(BufReader::new(&file))
        .map_err(|cause| Error::Data(format!("not a WAV file, or a damaged one ({cause})")))?;
    let (format, channels, frame) = (&header.fmt, header.channels(), usize::from(header.fmt.block_align));
    require!(channels > 0 && frame >= channels && frame.is_multiple_of(channels), "its header is damaged");
    // A sample fills the top of its container, so the container's width is all that matters.
    let bytes = frame / channels;
    let code = format
        .sub_format()
        .filter(|_| format.is_extensible())
        .map_or(format.format_code, |id| u16::from_le_bytes([id[0], id[1]]));
    let full = 0.5f32.powi(8 * bytes as i32 - 1);
    let (kind, zero, unit) = match (code, bytes) {
        (PCM, 1) => ('u', 128.0, full),
        (PCM, 2) => ('i', 0.0, 1.0),
        (PCM, _) => ('i', 0.0, full),
        (FLOAT, _) => ('f', 0.0, 1.0),
        _ => return Err(Error::Data("its samples are compressed; save it again as PCM or floating point".into())),
    };
    // A recorder that writes to a pipe cannot say how long the sound will be.
    let rest = file.metadata().at(path)?.len().saturating_sub(header.data_offset);
    let length = (if header.length_is_unknown() { rest } else { header.data_length }) as usize / frame;
    let samples = Raw::new(
        Layout::new(&[length, channels]),
        Number { kind, bytes, big_endian: false },
        file,
        header.data_offset,
    )?;
    let traces = ((read_all(&samples)? - zero) * unit).moved(1, 0);
    let depth = if (kind, bytes) == ('i', 2) { Depth::I16 } else { Depth::Float };
    let notes = Notes { sample_rate: Some(format.sample_rate), ..Notes::default() };
    let layout = Layout { axes: Some(Axes::standard(1, 1, false)), depth, notes, ..Layout::default() };
    Ok(Box::new(Signal::new(traces, layout)))
}

pub fn spec(layout: &Layout) -> Written<WavSpec> {
    let (Some(sample_rate), &[channels, _]) = (layout.notes.sample_rate, &layout.shape[..]) else {
        return Err(format!(
            "an array of {} with no sample rate is not sound; write it as .npy",
            describe(&layout.shape)
        )
        .into());
    };
    let format = if layout.depth == Depth::I16 { SampleFormat::I16 } else { SampleFormat::F32 };
    Ok(WavSpec::new(channels, sample_rate as usize, format))
}

pub fn write(file: File, spec: WavSpec, values: Vec<f32>) -> Written {
    let samples = Array::new(&[spec.channels, values.len() / spec.channels], values).moved(1, 0).into_iter();
    let bytes: Vec<u8> = match spec.sample_format {
        SampleFormat::I16 => samples.flat_map(|value| (value.round() as i16).to_le_bytes()).collect(),
        _ => samples.flat_map(f32::to_le_bytes).collect(),
    };
    let mut writer = WavWriter::new(BufWriter::new(file), spec)?;
    writer.write_raw_interleaved(&bytes)?;
    writer.finalize()?.into_inner()?;
    Ok(())
}
