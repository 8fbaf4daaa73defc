//! The MNIST digits of LeCun, Cortes and Burges.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use rayon::prelude::*;

use super::raw::{Number, Raw};
use crate::error::{At, Error, Result};
use crate::frames::{Array, ArrayExt, Layout, Source};

const SIDE: usize = 28;

/// Each file's name, as the `mnist` crate wants it, and the shape in its header.
const FILES: [(&str, &[usize]); 4] = [
    ("train-images-idx3-ubyte", &[60_000, SIDE, SIDE]),
    ("t10k-images-idx3-ubyte", &[10_000, SIDE, SIDE]),
    ("train-labels-idx1-ubyte", &[60_000]),
    ("t10k-labels-idx1-ubyte", &[10_000]),
];

/// The first `count` of the 10,000 test digits, which are built in: `[count, 28, 28]`, in 0..1.
pub fn test_digits(count: usize) -> Array {
    let count = count.min(FILES[1].1[0]);
    let mut bytes = vec![0; header(FILES[1].1).len() + count * SIDE * SIDE];
    GzDecoder::new(&include_bytes!("../../data/mnist/t10k-images-idx3-ubyte.gz")[..])
        .read_exact(&mut bytes)
        .expect("the built-in digits are whole");
    let pixels = &bytes[header(FILES[1].1).len()..];
    Array::new(&[count, SIDE, SIDE], pixels.iter().map(|&pixel| f32::from(pixel) / 255.0).collect())
}

/// The folder that holds MNIST's training digits: this one, its `mnist` folder, or none.
pub fn find(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join("mnist")].into_iter().find(|folder| locate(folder, FILES[0].0).is_some())
}

/// Those of MNIST's four files that the folder holds.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    FILES.iter().filter_map(|(name, _)| locate(folder, name)).collect()
}

/// Reads the 8-bit training and test digits, `[count, 28, 28]`, from four files, gzipped or not.
///
/// # Errors
/// If a file is missing, damaged or not MNIST's.
pub fn load(folder: &Path) -> Result<[Box<dyn Source>; 2]> {
    // The crate takes only unpacked files, and panics at any fault, so it is given checked copies.
    let unpacked = tempfile::tempdir().at(&std::env::temp_dir())?;
    FILES.par_iter().try_for_each(|(name, shape)| {
        let copy = unpacked.path().join(name);
        std::fs::write(&copy, checked(folder, name, shape)?).at(&copy)
    })?;
    let base = unpacked
        .path()
        .to_str()
        .ok_or_else(|| Error::file(unpacked.path(), "the temporary folder's name is not UTF-8"))?;
    let digits = mnist::MnistBuilder::new().base_path(base).finalize();
    let source = |shape, pixels| {
        Ok::<Box<dyn Source>, Error>(Box::new(Raw::new(
            Layout::new(shape),
            Number::native('u', 1),
            Cursor::new(pixels),
            0,
        )?))
    };
    Ok([source(FILES[0].1, digits.trn_img)?, source(FILES[1].1, digits.tst_img)?])
}

fn locate(folder: &Path, name: &str) -> Option<PathBuf> {
    let names = [name.to_owned(), format!("{name}.gz"), name.replace("-idx", ".idx")];
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn header(shape: &[usize]) -> Vec<u8> {
    [0, 0, 8, shape.len() as u8]
        .into_iter()
        .chain(shape.iter().flat_map(|&length| (length as u32).to_be_bytes()))
        .collect()
}

fn checked(folder: &Path, name: &str, shape: &[usize]) -> Result<Vec<u8>> {
    let path = locate(folder, name)
        .ok_or_else(|| Error::file(&folder.join(name), "this MNIST file is missing, gzipped or not"))?;
    let (file, header) = (std::fs::File::open(&path).at(&path)?, header(shape));
    let reader: Box<dyn Read> =
        if path.extension().is_some_and(|end| end == "gz") { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    let length = header.len() + shape.iter().product::<usize>();
    let mut bytes = Vec::with_capacity(length + 1);
    let whole = reader.take(length as u64 + 1).read_to_end(&mut bytes).is_ok()
        && bytes.len() == length
        && bytes.starts_with(&header);
    whole
        .then_some(bytes)
        .ok_or_else(|| Error::file(&path, "this is not MNIST's file of that name, or it is damaged; download it again"))
}
