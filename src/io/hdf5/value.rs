//! HDF5's numbers as ours.

use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::{ByteOrder, Datatype, H5Type};

use crate::io::raw::Number;

/// h5py stores booleans as an enumeration.
pub fn number(datatype: &Datatype) -> Option<Number> {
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
pub struct Value(pub f32);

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
