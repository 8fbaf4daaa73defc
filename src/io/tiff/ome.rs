//! OME-XML, which says for each image which page of which file each of its planes is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node};

use super::arrangement::{Arrangement, Plane, of_page};
use super::objective::objective;
use super::pages::{Page, Pages};
use super::tags::Tags;
use super::units::{plain, positive, seconds};
use crate::error::{At, Error, Result, require};
use crate::frames::AxisKind::{self, C, T, Z};
use crate::frames::{Calibration, coordinates, flat_index, nanometres};
use crate::io::dataset::choose;

/// Planes at their places along three axes, slowest first.
type Placed = Vec<([usize; 3], Plane)>;

/// The XML in a file's tags.
pub fn description(tags: &Tags) -> Option<&String> {
    tags.descriptions.iter().find(|text| {
        text.starts_with('<') && text.contains("openmicroscopy.org/Schemas/OME") || text.starts_with("<OME")
    })
}

fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text).map_err(|cause| Error::Data(format!("its OME metadata is damaged ({cause}); save it again")))
}

fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn count(node: Node, name: &str) -> Option<usize> {
    node.attribute(name)?.trim().parse::<u32>().ok().map(|count| count as usize)
}

/// The files that are read together.
struct Files<'a> {
    paths: &'a [PathBuf],
    by_name: HashMap<&'a std::ffi::OsStr, usize>,
    /// Whether the XML is the first one's own.
    own_xml: bool,
    /// Whether it names no more than one file.
    names_one: bool,
    /// The pages of those that the XML has named so far.
    pages: BTreeMap<usize, Vec<Page>>,
}

/// The planes that `paths` hold of one image: the `dataset` of this name or number, or else the main one. `first` is the
/// first file, whose XML this `text` is. There are none if it describes no pages, or knows nothing of one of the files.
pub fn arrange(text: &str, first: &Pages, paths: &[PathBuf], dataset: Option<&str>) -> Result<Option<Arrangement>> {
    let own = parse(text)?;
    // One plane alone needs no arranging, and there may be thousands of such files.
    let elsewhere = children(own.root_element(), "BinaryOnly").find_map(|node| node.attribute("MetadataFile"));
    let elsewhere =
        elsewhere.filter(|_| first.pages.len() * paths.len() > 1).and_then(|name| Path::new(name).file_name());
    let shared = elsewhere.map(|name| paths[0].with_file_name(name)).filter(|path| path.is_file());
    let shared = shared.map(|path| shared_description(&path).map_err(|error| error.about(&path))).transpose()?;
    let document = shared.as_deref().map_or(Ok(own), parse)?;

    let by_name = paths.iter().enumerate().filter_map(|(file, path)| Some((path.file_name()?, file))).collect();
    let uuids = document.descendants().filter(|node| node.tag_name().name() == "UUID");
    let names_one = uuids.map(|uuid| (uuid.text(), uuid.attribute("FileName"))).collect::<HashSet<_>>().len() < 2;
    let mut files = Files { paths, by_name, own_xml: shared.is_none(), names_one, pages: BTreeMap::new() };
    let (mut images, mut names, mut used) = (Vec::new(), Vec::new(), 0);
    for (number, image) in children(document.root_element(), "Image").enumerate() {
        let Some(pixels) = children(image, "Pixels").next() else { continue };
        let (kinds, placed) = files.place(pixels, first, used)?;
        let Some(page) = placed.first().map(|(_, plane)| files.pages[&plane.file][plane.page]) else { continue };
        let (name, number) = (image.attribute("Name").unwrap_or_default(), number.to_string());
        let is_new = !name.is_empty() && names.iter().all(|(other, _)| other != name);
        let by_number = !is_new || (dataset == Some(&number) && dataset != Some(name));
        names.push((if by_number { number } else { name.to_owned() }, (placed.len() * page.size()) as u64));
        used += placed.len();
        images.push((image, pixels, kinds, placed, page));
    }
    if images.is_empty() || files.pages.len() < paths.len() {
        return Ok(None);
    }
    let chosen = choose(&names, dataset)?;
    let (image, pixels, kinds, placed, page) = &images[chosen];
    let alike = files.pages.values().flatten().filter(|own| *own == page).count();
    require!(alike <= used, "its OME metadata describes {used} pages, but it has {alike}; save it again");
    let mut arrangement = Arrangement::placed(*kinds, placed, of_page(*page))?;
    let notes = &mut arrangement.notes;
    (notes.calibration, notes.objective) = (calibration(*pixels), objective(*image));
    notes.dataset = (images.len() > 1).then(|| names.swap_remove(chosen).0);
    Ok(Some(arrangement))
}

/// The XML that several files refer to, which is in a TIFF file or in a file of its own.
fn shared_description(path: &Path) -> Result<String> {
    if path.extension().is_some_and(|extension| extension == "ome" || extension == "xml") {
        return std::fs::read_to_string(path).at(path);
    }
    description(&Pages::open(path)?.tags).cloned().ok_or_else(|| Error::Data("it holds no OME metadata".into()))
}

impl Files<'_> {
    /// The kinds of an image's axes, and the planes of it that are here. Earlier images have `used` so many.
    fn place(&mut self, pixels: Node, first: &Pages, used: usize) -> Result<([AxisKind; 3], Placed)> {
        let order = pixels.attribute("DimensionOrder").unwrap_or("XYZCT");
        let mut kinds = [T, Z, C];
        kinds.sort_by_key(|&kind| order.chars().rev().position(|letter| AxisKind::of(letter) == Some(kind)));
        let samples = children(pixels, "Channel").find_map(|channel| count(channel, "SamplesPerPixel"));
        let samples = samples.unwrap_or(first.pages[0].shape[2]).max(1);
        let length =
            |kind| (count(pixels, &format!("Size{kind:?}")).unwrap_or(1) / if kind == C { samples } else { 1 }).max(1);
        let lengths = kinds.map(length);
        let planes = lengths.iter().try_fold(1usize, |planes, &length| planes.checked_mul(length));
        let planes = planes.ok_or_else(|| Error::Data("the sizes in its OME metadata are damaged".into()))?;

        // With no `TiffData`, the images follow each other.
        let mut runs: Vec<Option<Node>> = children(pixels, "TiffData").map(Some).collect();
        runs.extend(runs.is_empty().then_some(None));
        let (mut placed, mut held) = (Vec::new(), self.pages.values().map(Vec::len).sum::<usize>());
        for run in runs {
            let given = |name: &str| count(run?, name);
            let Some(file) = self.file_of(run) else { continue };
            if !self.pages.contains_key(&file) {
                let path = &self.paths[file];
                let pages = if file == 0 {
                    first.pages.clone()
                } else {
                    Pages::open(path).map_err(|error| error.about(path))?.pages
                };
                held += pages.len();
                self.pages.insert(file, pages);
            }
            let corner = kinds.map(|kind| given(&format!("First{kind:?}")).unwrap_or(0));
            require!(
                corner.iter().zip(&lengths).all(|(at, length)| at < length),
                "its OME metadata puts a page outside the image"
            );
            let stated =
                given("PlaneCount").or(given("NumPlanes")).filter(|&count| count > 0).or(given("IFD").map(|_| 1));
            let pages = given("IFD").unwrap_or(if run.is_some() { 0 } else { used })..self.pages[&file].len();
            let places = (flat_index(&corner, &lengths)..planes).take(stated.unwrap_or(planes));
            let place = |index| coordinates(index, &lengths).try_into().expect("there are three axes");
            placed.extend(places.zip(pages).map(|(index, page)| (place(index), Plane { file, page })));
            require!(placed.len() <= held, "its OME metadata puts a page in two places; save it again");
        }
        Ok((kinds, placed))
    }

    /// The file that a `TiffData` names. One that was renamed still has its UUID, or is the only one that is named.
    fn file_of(&self, run: Option<Node>) -> Option<usize> {
        let Some(uuid) = run.and_then(|run| children(run, "UUID").next()) else { return self.own_xml.then_some(0) };
        let own = uuid.document().root_element().attribute("UUID");
        if self.own_xml && (self.names_one || own.is_some_and(|own| uuid.text().map(str::trim) == Some(own))) {
            return Some(0);
        }
        self.by_name.get(Path::new(uuid.attribute("FileName")?).file_name()?).copied()
    }
}

fn calibration(pixels: Node) -> Calibration {
    let [x, y, z] = ['X', 'Y', 'Z'].map(|axis| {
        let unit = plain(pixels.attribute(&*format!("PhysicalSize{axis}Unit")).unwrap_or("um"));
        Some(positive(pixels.attribute(&*format!("PhysicalSize{axis}")))? * (nanometres(&unit)? / 1e3))
    });
    let interval = seconds(pixels.attribute("TimeIncrement"), pixels.attribute("TimeIncrementUnit"));
    Calibration { pixel: x.map(|x| [x, y.unwrap_or(x)]), spacing: z, unit: "um".into(), interval }
}
