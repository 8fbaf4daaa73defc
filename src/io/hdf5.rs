//! HDF5, and with it NWB and MATLAB 7.3: one array of a file, read a region at a time.

use std::collections::HashSet;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::filters::FilterFn;
use hdf5_reader::group::Group;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FilterRegistry, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem,
};

use super::dataset::choose;
use super::raw::{LARGEST_UNPACKED, Number};
use crate::error::{Error, Result, require};
use crate::frames::AxisKind::{T, X};
use crate::frames::{Array, ArrayExt, Layout, Notes, Source, coordinates, describe, lengths};

/// The numbers of two filters that are not HDF5's own. h5py brings the first.
const LZF: u16 = 32000;
const ZSTANDARD: u16 = 32015;

/// The most values of an array. One that was never written takes no room in its file.
const LARGEST: u64 = 1 << 42;

struct Stored {
    layout: Layout,
    dataset: Dataset,
    /// Which of the stored axes the layout has.
    kept: Vec<usize>,
}

fn damaged(cause: Hdf5Error) -> Error {
    Error::Data(format!(
        "not an HDF5 file, a damaged one, or one that is compressed in a way that is not read ({cause})"
    ))
}

/// Opens the array with the path `wanted`, or else the main one.
pub fn open(path: &Path, wanted: Option<&str>) -> Result<Box<dyn Source>> {
    let file = Hdf5File::open(path).map_err(|cause| {
        Error::Data(format!("not an HDF5 file, or a damaged one ({cause}); MATLAB saves one with '-v7.3'"))
    })?;
    let wanted = wanted.map(|name| name.trim_matches('/'));
    let name = if let Some(name) = wanted.filter(|name| file.dataset(name).is_ok()) {
        name.to_owned()
    } else {
        let mut arrays = arrays(file.root_group().map_err(damaged)?).map_err(damaged)?;
        arrays.swap_remove(choose(&arrays, wanted)?).0
    };
    let dataset = file.dataset(&name).map_err(damaged)?;
    let number = number(dataset.dtype());
    let number = number.ok_or_else(|| Error::Data(format!("its array {name:?} does not hold real numbers")))?;
    let shape: Vec<usize> = dataset.shape().iter().map(|&length| length as usize).collect();
    require!(size(&dataset) <= LARGEST, "its array of {} is over the limit of {LARGEST} values", describe(&shape));

    // A MATLAB vector has a second axis. NWB's series have time first, where other traces have it last.
    let is_matlab = dataset.attribute("MATLAB_class").is_ok();
    let kept: Vec<usize> = (0..shape.len()).filter(|&axis| !(is_matlab && shape[axis] == 1)).collect();
    let series = name.strip_suffix("/data").and_then(|parent| file.group(parent).ok());
    let is_series = series.is_some_and(|series| series.attribute("neurodata_type").is_ok());
    let layout = Layout {
        shape: kept.iter().map(|&axis| shape[axis]).collect(),
        axes: (is_series && shape.len() == 2).then(|| [X, T].into_iter().collect()),
        depth: number.depth(),
        notes: Notes { dataset: Some(name.clone()), ..Notes::default() },
    };
    let file = Hdf5File::open_with_options(path, options(&dataset, number)).map_err(damaged)?;
    Ok(Box::new(Stored { layout, dataset: file.dataset(&name).map_err(damaged)?, kept }))
}

fn size(dataset: &Dataset) -> u64 {
    dataset.shape().iter().fold(1, |size, &length| size.saturating_mul(length))
}

/// The path and the size of each array of numbers. Links may give an array two names, or lead in a circle.
fn arrays(root: Group) -> std::result::Result<Vec<(String, u64)>, Hdf5Error> {
    let (mut found, mut seen) = (Vec::new(), HashSet::from([root.address()]));
    let mut queue = std::collections::VecDeque::from([(String::new(), root)]);
    while let Some((path, group)) = queue.pop_front() {
        let (groups, datasets) = group.members()?;
        for dataset in datasets.iter().filter(|own| own.ndim() > 0 && number(own.dtype()).is_some()) {
            let is_text = dataset
                .attribute("MATLAB_class")
                .and_then(|class| class.read_string())
                .is_ok_and(|class| class == "char");
            if !is_text && seen.insert(dataset.address()) {
                found.push((format!("{path}{}", dataset.name()), size(dataset)));
            }
        }
        queue.extend(
            groups
                .into_iter()
                .filter(|own| seen.insert(own.address()))
                .map(|own| (format!("{path}{}/", own.name()), own)),
        );
    }
    Ok(found)
}

/// A chunk may span hundreds of frames. So that it is unpacked once, all that a frame touches are kept, and those of the
/// next frame that touches others.
fn options(dataset: &Dataset, number: Number) -> OpenOptions {
    let chunk: Vec<u64> = dataset.chunks().unwrap_or_default().into_iter().map(|length| length.max(1).into()).collect();
    let across = dataset.shape().iter().zip(&chunk).skip(1).map(|(length, chunk)| length.div_ceil(*chunk));
    let slots = across.fold(2, u64::saturating_mul).clamp(64, 1 << 22);
    let bytes = chunk.iter().fold(number.bytes as u64, |bytes, &length| bytes.saturating_mul(length));
    let most = bytes.min(LARGEST_UNPACKED) as usize;
    let unpacked = |result: std::io::Result<Vec<u8>>| result.map_err(|cause| Hdf5Error::InvalidData(cause.to_string()));
    let lzf: FilterFn = Box::new(move |_, packed, _| {
        // A few bytes may follow the values, as a checksum does.
        let mut bytes = vec![0; most + 64];
        let length =
            lzf_rust::decompress(packed, &mut bytes).map_err(|cause| Hdf5Error::InvalidData(format!("{cause:?}")))?;
        bytes.truncate(length);
        Ok(bytes)
    });
    let zstandard: FilterFn = Box::new(move |_, packed, _| {
        let mut bytes = Vec::new();
        unpacked(
            zstd::Decoder::new(packed)
                .and_then(|decoder| decoder.take(most as u64 + 64).read_to_end(&mut bytes))
                .map(|_| bytes),
        )
    });
    let mut filters = FilterRegistry::new();
    filters.register(LZF, lzf);
    filters.register(ZSTANDARD, zstandard);
    OpenOptions::default()
        .with_filter_registry(filters)
        .with_max_chunk_bytes(LARGEST_UNPACKED as usize)
        .with_chunk_cache_slots(slots as usize)
        .with_chunk_cache_bytes(slots.saturating_mul(bytes).min(LARGEST_UNPACKED) as usize)
}

/// h5py stores booleans as an enumeration.
fn number(datatype: &Datatype) -> Option<Number> {
    let (kind, size, order) = match *datatype {
        Datatype::FixedPoint { size, signed, byte_order } => (if signed { 'i' } else { 'u' }, size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { ref base, .. } => return number(base),
        _ => return None,
    };
    Some(Number { kind, bytes: size.into(), big_endian: order == ByteOrder::BigEndian })
        .filter(|number| number.decode(&[]).is_ok())
}

/// A number of any type, as it is read.
#[derive(Clone)]
struct Value(f32);

impl H5Type for Value {
    fn hdf5_type() -> Datatype {
        f32::hdf5_type()
    }

    fn from_bytes(bytes: &[u8], datatype: &Datatype) -> std::result::Result<Self, Hdf5Error> {
        let first = Self::decode_vec(bytes, datatype, 1).transpose()?.and_then(|values| values.into_iter().next());
        first.ok_or_else(|| Hdf5Error::InvalidData("a value is missing".into()))
    }

    fn element_size(datatype: &Datatype) -> usize {
        number(datatype).map_or(1, |number| number.bytes)
    }

    fn decode_vec(
        bytes: &[u8],
        datatype: &Datatype,
        count: usize,
    ) -> Option<std::result::Result<Vec<Self>, Hdf5Error>> {
        let number = number(datatype)?;
        Some(Ok(number.decode(bytes.get(..count * number.bytes)?).ok()?.into_iter().map(Self).collect()))
    }
}

impl Source for Stored {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    /// As the fewest regions that make up the range.
    fn read(&self, mut range: Range<usize>) -> Result<Vec<f32>> {
        let (shape, mut values) = (&self.layout.shape, Vec::with_capacity(range.len()));
        while !range.is_empty() {
            let (at, stride) =
                (coordinates(range.start, shape), |axis: usize| shape[axis + 1..].iter().product::<usize>());
            let fits = |&axis: &usize| range.start.is_multiple_of(stride(axis)) && stride(axis) <= range.len();
            let along = (0..shape.len()).find(fits).expect("one value is a region");
            let span = |axis: usize| match axis.cmp(&along) {
                std::cmp::Ordering::Less => at[axis]..at[axis] + 1,
                std::cmp::Ordering::Equal => at[axis]..shape[axis].min(at[axis] + range.len() / stride(axis)),
                std::cmp::Ordering::Greater => 0..shape[axis],
            };
            let part = self.read_region(&(0..shape.len()).map(span).collect::<Vec<_>>())?;
            range.start += part.len();
            values.extend(part.into_values());
        }
        Ok(values)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        let mut selections = vec![SliceInfoElem::Index(0); self.dataset.ndim()];
        for (&axis, range) in self.kept.iter().zip(region) {
            selections[axis] = SliceInfoElem::Slice { start: range.start as u64, end: range.end as u64, step: 1 };
        }
        let values = self.dataset.read_slice::<Value>(&SliceInfo { selections }).map_err(damaged)?;
        Ok(Array::new(&lengths(region), values.into_raw_vec_and_offset().0.into_iter().map(|value| value.0).collect()))
    }
}
