//! WAV sound: each channel is a trace.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

use super::encoder::Written;
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Axes, Depth, Layout, Notes, Signal, Source, describe};

/// 16-bit samples keep their values. Other depths are read in −1..1, as floating-point ones are.
pub fn open(path: &Path) -> Result<Box<dyn Source>> {
    let damaged = |cause| Error::Data(format!("not a WAV file, or a damaged one ({cause})"));
    let reader = WavReader::open(path).map_err(damaged)?;
    let WavSpec { channels, sample_rate, bits_per_sample: bits, sample_format } = reader.spec();
    let depth = if (sample_format, bits) == (SampleFormat::Int, 16) { Depth::I16 } else { Depth::Float };
    let unit = if depth == Depth::I16 { 1.0 } else { 0.5f32.powi(i32::from(bits) - 1) };
    let values: hound::Result<Vec<f32>> = match sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => reader.into_samples::<i32>().map(|sample| Ok(sample? as f32 * unit)).collect(),
    };
    let (values, channels) = (values.map_err(damaged)?, usize::from(channels));
    let traces = Array::new(&[values.len() / channels, channels], values).moved(1, 0);
    let notes = Notes { sample_rate: Some(sample_rate), ..Notes::default() };
    Ok(Box::new(Signal::new(
        traces,
        Layout { axes: Some(Axes::standard(1, 1, false)), depth, notes, ..Layout::default() },
    )))
}

pub fn spec(layout: &Layout) -> Written<WavSpec> {
    let (Some(sample_rate), &[channels, _]) = (layout.notes.sample_rate, &layout.shape[..]) else {
        return Err(format!(
            "an array of {} with no sample rate is not sound; write it as .npy",
            describe(&layout.shape)
        )
        .into());
    };
    let (bits_per_sample, sample_format) =
        if layout.depth == Depth::I16 { (16, SampleFormat::Int) } else { (32, SampleFormat::Float) };
    Ok(WavSpec { channels: channels.try_into()?, sample_rate, bits_per_sample, sample_format })
}

pub fn write(file: File, spec: WavSpec, values: &[f32]) -> Written {
    let (mut writer, channels) = (WavWriter::new(BufWriter::new(file), spec)?, usize::from(spec.channels));
    for value in Array::new(&[channels, values.len() / channels], values.to_vec()).moved(1, 0) {
        match spec.sample_format {
            SampleFormat::Int => writer.write_sample(value.round() as i16)?,
            SampleFormat::Float => writer.write_sample(value)?,
        }
    }
    Ok(writer.finalize()?)
}
