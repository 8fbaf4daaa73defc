//! Unpacking and keeping an array's chunks.

use std::io::Read;

use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::filters::FilterFn;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{Dataset, FilterRegistry, Hdf5File, OpenOptions};

use crate::io::raw::{LARGEST_UNPACKED, Number};

/// The numbers of two filters that are not HDF5's own. h5py brings the first.
const LZF: u16 = 32000;
const ZSTANDARD: u16 = 32015;

/// A chunk may span hundreds of frames. So that it is unpacked once, all that a frame touches are kept, and those of the
/// next frame that touches others.
pub fn options(dataset: &Dataset, number: Number) -> OpenOptions {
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

/// Whether the library would put the chunks in the wrong places. An index of fixed length has room for the largest shape that
/// the array may grow to, and the library goes by the present one.
pub fn are_misplaced(file: &Hdf5File, dataset: &Dataset) -> bool {
    let is_fixed = |message: &HdfMessage| {
        let HdfMessage::DataLayout(own) = message else { return false };
        matches!(
            own.layout,
            DataLayout::Chunked {
                chunk_indexing: Some(ChunkIndexing::FixedArray { .. } | ChunkIndexing::Implicit),
                ..
            }
        )
    };
    let sides =
        dataset.shape().iter().zip(dataset.max_dims().unwrap_or_default()).zip(dataset.chunks().unwrap_or_default());
    let mut counts =
        sides.skip(1).map(|((now, most), chunk)| [now, most].map(|length| length.div_ceil(chunk.max(1).into())));
    counts.any(|[now, most]| now != most)
        && file.get_or_parse_header(dataset.address()).is_ok_and(|header| header.messages.iter().any(is_fixed))
}
