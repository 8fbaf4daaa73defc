use std::io::Write;

use rand::RngExt;
use tiff::encoder::{Compression, TiffEncoder, colortype};
use tiff::tags::Tag;
use unsmear::frames::{Array, ArrayExt, Calibration, Depth, Labels, Layout, Notes, Source, read_all};
use unsmear::io::{Input, open_frames};

use super::{Desk, random};

fn counting(shape: &[usize]) -> Array {
    let mut next = 0.0;
    Array::from_shape_simple_fn(shape, || {
        next = (next + 7.0) % 251.0;
        next
    })
}

/// An `.npy` file with this header.
pub fn npy(descr: &str, fortran: &str, shape: &str, bytes: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00".as_slice(), &(header.len() as u16).to_le_bytes(), header.as_bytes(), bytes].concat()
}

#[test]
fn what_is_written_is_read_back_whole_or_in_parts() {
    let desk = Desk::new();
    let calibration =
        Calibration { pixel: Some([0.125, 0.25]), spacing: Some(0.5), unit: "um".into(), interval: Some(0.04) };
    let sized = Notes { calibration, ..Notes::default() };
    let named = Notes {
        names: vec!["a, b".into(), "é".into()],
        labels: vec![Labels::new("time", "0.5\n1\n2\n")],
        ..Notes::default()
    };
    for (name, shape, axes, depth, notes) in [
        ("a.npy", &[2, 3, 4][..], None, Depth::Float, Notes::default()),
        ("a.png", &[5, 7, 2], Some("YXC"), Depth::U16, Notes { alpha: true, ..Notes::default() }),
        (
            "b.png",
            &[5, 7, 3],
            Some("YXC"),
            Depth::U8,
            Notes { colour_profile: Some(vec![1, 2, 3]), ..Notes::default() },
        ),
        ("a.tif", &[3, 2, 4, 5, 7], Some("TZCYX"), Depth::U16, sized.clone()),
        ("b.tif", &[2, 5, 7, 4], Some("TYXC"), Depth::U8, Notes::default()),
        ("c.tif", &[2, 3, 5, 7], Some("CTYX"), Depth::I16, sized),
        ("e.tif", &[2, 3, 5, 7, 3], Some("ZTYXC"), Depth::U8, Notes::default()),
        ("d.tif", &[5, 7], Some("YX"), Depth::Float, Notes::default()),
        ("a.wav", &[2, 9], Some("TX"), Depth::I16, Notes { sample_rate: Some(8000), ..Notes::default() }),
        ("a.csv", &[2, 3], Some("TX"), Depth::Float, named.clone()),
        ("a.tsv", &[2, 3], Some("TX"), Depth::Float, named),
    ] {
        let (layout, array) = (
            Layout { shape: shape.into(), axes: axes.map(|axes| axes.parse().unwrap()), depth, notes },
            counting(shape),
        );
        desk.save_as(name, &layout, &array);
        assert_eq!((desk.layout(name), desk.load(name)), (layout, array.clone()), "{name}");
        let part = 1..array.len() * 2 / 3;
        assert_eq!(Input::open(&desk.path(name)).unwrap().read(part.clone()).unwrap(), array.values()[part], "{name}");
    }
}

#[test]
fn npy_of_any_type_and_order_holds_the_same_numbers() {
    let desk = Desk::new();
    let (rows, columns) = ([1, 2, 3, 4, 5, 6], [1, 4, 2, 5, 3, 6]);
    let plain = npy("<u8", "False", "2, 3", &rows.map(|value: u8| u64::from(value).to_le_bytes()).concat());
    desk.write("a.npy", &plain);
    desk.write("b.NPY", npy(">f8", "True", "2, 3", &columns.map(|value: u8| f64::from(value).to_be_bytes()).concat()));
    desk.write("c.npy", npy("<f2", "False", "2, 3", &rows.map(|value| half::f16::from(value).to_le_bytes()).concat()));
    let mut archive = zip::ZipWriter::new(std::fs::File::create(desk.path("d.npz")).unwrap());
    archive.start_file("frames.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&plain).unwrap();
    archive.finish().unwrap();
    for name in ["a.npy", "b.NPY", "c.npy", "d.npz"] {
        assert_eq!(desk.load(name), Array::new(&[2, 3], rows.map(f32::from).into()), "{name}");
    }
}

#[test]
fn a_compressed_palette_tiff_is_read_as_its_colours() {
    let desk = Desk::new();
    let mut encoder = TiffEncoder::new(std::fs::File::create(desk.path("a.tif")).unwrap())
        .unwrap()
        .with_compression(Compression::Lzw);
    let mut page = encoder.new_image::<colortype::Gray8>(2, 1).unwrap();
    let map: Vec<u16> = (0..768).map(|i| (i % 256 + 10 * (i / 256)) % 256 * 257).collect();
    page.encoder().write_tag(Tag::PhotometricInterpretation, 3u16).unwrap();
    page.encoder().write_tag(Tag::ColorMap, &map[..]).unwrap();
    page.write_data(&[5, 100]).unwrap();
    let before = desk.bytes("a.tif");
    assert_eq!(desk.load("a.tif"), Array::new(&[1, 2, 3], vec![5., 15., 25., 100., 110., 120.]));
    assert_eq!(desk.bytes("a.tif"), before);
}

#[test]
fn a_jpeg_is_read_the_right_way_up() {
    let desk = Desk::new();
    desk.save_as(
        "a.jpg",
        &Layout { depth: Depth::U8, ..Layout::new(&[16, 32]) },
        &Array::from_fn(&[16, 32], |at| 200.0 * f32::from(at[1] < 16)),
    );
    // An Exif block that says: turn a quarter clockwise.
    let exif = b"\xff\xe1\x00\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let bytes = desk.bytes("a.jpg");
    desk.write("b.jpg", [&bytes[..2], exif, &bytes[2..]].concat());
    let turned = desk.load("b.jpg");
    assert!(
        turned.shape()[..2] == [32, 16] && turned.part(2).values()[0] > 190.0 && turned.part(30).values()[0] < 10.0
    );
}

#[test]
fn a_movie_split_over_files_is_one_movie_in_natural_order() {
    let (desk, movie) = (Desk::new(), counting(&[6, 4, 5]));
    desk.save("parts/Part 1.tif", &movie.parts_in(&(0..3)));
    desk.save("parts/part 2.TIF", &movie.part(3));
    desk.save("parts/part 10.tif", &movie.parts_in(&(4..6)));
    desk.write("parts/.DS_Store", "x");
    desk.write("parts/notes.txt", "slide 4");
    let joined = open_frames(&[desk.path("parts")], None).unwrap();
    assert_eq!(
        (joined.layout().shape, joined.read(50..110).unwrap()),
        (movie.shape().to_vec(), movie.values()[50..110].to_vec())
    );
}

#[test]
fn the_first_part_of_a_movie_comes_first_whoever_named_the_rest() {
    for parts in
        ["m-1 m-2 m-10", "m_1 m_2 m_10", "m@0001 m@0002 m@0010", "m_X2 m_X3 m_X10", "m(2) m(3) m(10)", "m1 m2 m10"]
    {
        for extension in ["tif", "ome.tif"] {
            let (desk, movie) = (Desk::new(), counting(&[8, 4, 5]));
            let names: Vec<String> =
                ["m"].into_iter().chain(parts.split(' ')).map(|stem| format!("{stem}.{extension}")).collect();
            names.iter().enumerate().for_each(|(i, name)| desk.save(name, &movie.parts_in(&(2 * i..2 * i + 2))));
            let mut by_shell: Vec<_> = names.iter().map(|name| desk.path(name)).collect();
            by_shell.sort();
            for paths in [vec![desk.path("")], by_shell] {
                assert_eq!(read_all(&open_frames(&paths, None).unwrap()).unwrap(), movie, "{paths:?}");
            }
        }
    }
}

#[test]
fn a_file_that_shrinks_while_it_is_read_is_an_error() {
    let desk = Desk::new();
    for name in ["a.npy", "a.tif"] {
        desk.save(name, &counting(&[6, 100, 100]));
        let input = Input::open(&desk.path(name)).unwrap();
        std::fs::File::options().write(true).open(desk.path(name)).unwrap().set_len(20_000).unwrap();
        assert!(input.read(50_000..60_000).unwrap_err().to_string().contains(name));
    }
}

#[test]
fn a_table_s_names_and_times_come_through_as_text() {
    let desk = Desk::new();
    desk.ok("simulate pulses --shape 800 --count 3 --noise 0.05 --format csv -o made");
    let rows: String = desk
        .text("made/frames.csv")
        .lines()
        .enumerate()
        .map(|(i, line)| format!("{};{}\r\n", i * 2, line.replace(',', ";").replace('.', ",")))
        .collect();
    desk.write("shot.CSV", format!("\u{feff}Line 7\r\n\r\nTime (ms);=A1;né;c\r\n{rows}\r\n"));
    desk.ok("deconvolve made/frames.csv -o clean");
    desk.ok("deconvolve shot.CSV -o out");
    assert!(desk.text("out/sparse.csv").starts_with("Time (ms),'=A1,né,c\n0,"));
    assert_eq!(desk.load("out/sparse.csv"), desk.load("clean/sparse.csv"));
}

/// Seeded fuzzing of everything that parses: damage may give an error, but never a panic.
#[test]
fn damaged_files_never_panic() {
    let (desk, mut random) = (Desk::new(), random(0));
    let layout = Layout { axes: "TCYX".parse().ok(), depth: Depth::U16, ..Layout::new(&[2, 2, 3, 3]) };
    desk.save_as("a.tif", &layout, &counting(&layout.shape));
    desk.save_as(
        "a.wav",
        &Layout { notes: Notes { sample_rate: Some(8000), ..Notes::default() }, ..Layout::new(&[2, 5]) },
        &counting(&[2, 5]),
    );
    desk.save("a.npy", &counting(&[2, 3]));
    desk.save("a.png", &counting(&[4, 5]));
    desk.write("a.csv", "title\n,a,b\n0,1.5,\"2\"\n1,3;4,5\n2,6,7e1\n");
    desk.write("a.safetensors", std::fs::read(super::repository().join("tests/format-1/prior.safetensors")).unwrap());
    for name in ["a.tif", "a.wav", "a.npy", "a.png", "a.csv", "a.safetensors"] {
        let (original, mut refused) = (desk.bytes(name), 0);
        for _ in 0..1500 {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                let [place, other] = [(); 2].map(|()| random.random_range(0..bytes.len().min(2000)));
                bytes[place] = [random.random(), bytes[other], 0, 255, b'9'][random.random_range(0..5)];
            }
            bytes.truncate(if random.random_bool(0.1) { random.random_range(0..bytes.len()) } else { bytes.len() });
            refused += usize::from(if name.ends_with("tensors") {
                unsmear::prior::Checkpoint::from_bytes(name, &bytes, &unsmear::Context::default().device).is_err()
            } else {
                desk.write(name, bytes);
                Input::open(&desk.path(name)).and_then(|input| input.read(0..input.layout().size().min(1000))).is_err()
            });
        }
        assert!(refused > 100, "{name}: only {refused} were refused");
    }
}
