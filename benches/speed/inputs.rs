//! The files that the jobs read, each made when it is first asked for.

use std::path::Path;

use rand::RngExt;
use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, colortype::Gray16};
use unsmear::frames::{Array, ArrayExt, Depth, Layout, Source, read_all, stats};
use unsmear::io::{mnist, photograph, stage_array};
use unsmear::simulate::{self, Recording, Spot, with_noise};
use unsmear::{Context, Random, Result};

/// A sharp picture `[3, height, width]` of any size, as mirror images side by side.
fn scene(height: usize, width: usize) -> Array {
    photograph(512).mirrored(&[0; 3], &[3, height, width])
}

fn shaken(height: usize, width: usize, side: usize, random: &mut Random) -> Array {
    simulate::burst(&scene(height + side - 1, width + side - 1), 1, side, random).noisy(0.02, random).frames.part(0)
}

/// A camera's counts of spots of this `width`, which shine on a dim scene. Each has its own `brightness` in each frame.
fn movie(shape: [usize; 3], places: &[[f32; 2]], width: f32, brightness: &Array, random: &mut Random) -> Array {
    let lit = brightness.indexed_iter().filter(|&(_, &photons)| photons > 1.0);
    let spots = lit.map(|(at, &photons)| Spot { frame: at[1], place: places[at[0]], photons, widths: [width; 2] });
    let light = simulate::spots(&spots.collect::<Vec<_>>(), shape) + scene(shape[1], shape[2]).mean_part() * 5.0 + 3.0;
    (simulate::photon_counts(&light, 1.0, random) * 4.0 + 100.0).round()
}

/// The fluorescence `[cells, length]` of neurons that fire once in a hundred frames.
fn activity(cells: usize, length: usize, random: &mut Random) -> Array {
    let cell = |_| simulate::calcium(&simulate::bernoulli_gaussian(&[length], 0.01, random).abs().values(), 1.0, 15.0);
    Array::stack(&(0..cells).map(cell).collect::<Vec<_>>())
}

/// The array of this `kind` and `shape`. Pictures are in 0..1.
fn array(kind: &str, shape: &[usize], random: &mut Random) -> Result<Array> {
    let fixed = &mut Context::default().random(1);
    let (matrix, track, spot) =
        (simulate::gaussian(&[100, 784], fixed), simulate::camera_track(21, fixed), simulate::pulse_shape(3, fixed));
    let mut places = |count: usize| -> Vec<[f32; 2]> {
        (0..count).map(|_| [1, 2].map(|axis| random.random_range(0.0..shape[axis] as f32))).collect()
    };
    Ok(match (kind, shape) {
        ("matrix", _) => matrix,
        ("track", _) => track,
        ("spot", _) => spot,
        ("training", _) => read_all(&*mnist::load(Path::new("data/mnist"))?[0])? / 255.0,
        ("test", _) => mnist::test_digits(10_000),
        ("digits", &[count]) => with_noise(mnist::test_digits(count), 0.3, random),
        ("measured", &[count]) => {
            let digits = mnist::test_digits(count);
            Array::from_fn(&[count, 100], |at| {
                stats::dot(&digits.part(at[0]).values(), &matrix.part(at[1]).values()) as f32
            })
        }
        ("grey", &[height, width]) => with_noise(scene(height, width).mean_part(), 0.1, random),
        ("colour", &[height, width]) => with_noise(scene(height, width).moved(0, 2), 0.04, random),
        ("shaken", &[height, width]) => shaken(height, width, 2 * (height / 150) + 9, random),
        ("blurred", &[height, width]) => {
            let blur = Array::stack(&[track.at_origin(shape)]);
            Recording::circular(scene(height, width), blur).noisy(0.03, random).frames.part(0)
        }
        ("stack", _) => {
            let beads = simulate::pulses(&spot, shape, 1, 0.003, random).frames.part(0);
            simulate::photon_counts(&(beads.abs() * 1000.0 + 5.0), 1.0, random) * 4.0 + 100.0
        }
        ("cells", &[length, height, width]) => {
            let places = places(height * width / 900);
            movie([length, height, width], &places, 4.0, &(activity(places.len(), length, random) * 500.0), random)
        }
        ("molecules", &[length, height, width]) => {
            let places = places(height * width / 10);
            let photons = simulate::bernoulli_gaussian(&[places.len(), length], 0.02, random);
            let photons = photons.mapv(|draw| if draw == 0.0 { 0.0 } else { 1500.0 * (0.3 * draw).exp() });
            movie([length, height, width], &places, 1.3, &photons, random)
        }
        ("neurons", &[cells, length]) => with_noise(activity(cells, length, random), 0.15, random),
        ("echoes", &[count, length]) => {
            simulate::pulses(&simulate::pulse_shape(1, random), &[length], count, 0.03, random)
                .noisy(0.1, random)
                .frames
        }
        ("periodic", &[count, length]) => {
            simulate::periodic(Array::stack(&[simulate::random_filter(&[length], 8.0, random)]), count, 0.2, random)
                .frames
        }
        ("periodic", &[count, height, width]) => {
            let picture = photograph(128).mean_part().window(&[0, 0], &[height, width]);
            simulate::periodic(Array::stack(&[picture]), count, 0.1, random).frames
        }
        _ => panic!("there is no {kind} of {shape:?}"),
    })
}

/// Makes the file `KIND-SHAPE.EXT` in the `folder`, or the folder of JPEG files `KIND-COUNTxSHAPE`. A PNG has 16 bits, and so
/// has a TIFF, which is compressed.
pub fn make(folder: &Path, name: &str) -> Result<()> {
    let (path, random) = (folder.join(name), &mut Context::default().random(2));
    if path.exists() {
        return Ok(());
    }
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    let (kind, shape) = stem.split_once('-').unwrap_or((stem, ""));
    let shape: Vec<usize> = shape.split('x').flat_map(str::parse).collect();
    let save = |path: &Path, depth: Depth, values: Array| {
        let values = values * depth.white().unwrap_or(1.0);
        stage_array(path, &Layout { depth, ..values.layout() }, &values.values())?.commit()
    };
    match extension {
        "" => (0..shape[0])
            .try_for_each(|i| save(&path.join(format!("{i}.jpg")), Depth::U8, array(kind, &shape[1..], random)?)),
        "jpg" => save(&path, Depth::U8, array(kind, &shape, random)?),
        "png" => save(&path, Depth::U16, array(kind, &shape, random)?),
        "tif" => {
            let file = TiffEncoder::new(std::fs::File::create(path).expect("the folder is ours"));
            let mut file = file.expect("there is room").with_compression(Compression::Deflate(DeflateLevel::Fast));
            for page in array(kind, &shape, random)?.parts() {
                let counts: Vec<u16> = page.iter().map(|&count| count as u16).collect();
                file.write_image::<Gray16>(shape[2] as u32, shape[1] as u32, &counts).expect("there is room");
            }
            Ok(())
        }
        _ => save(&path, Depth::Float, array(kind, &shape, random)?),
    }
}
