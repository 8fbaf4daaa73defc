//! ScanImage's settings: lines of `name = value`, in the software tag or, before 2016, in the description.

use super::arrangement::{Arrangement, Plane, of_page};
use super::pages::Pages;
use super::tags::Tags;
use super::units::{is_size, positive, resolution};
use crate::error::Result;
use crate::frames::AxisKind::{C, T, Z};
use crate::frames::nanometres;

pub struct ScanImage(String);

impl ScanImage {
    pub fn of(tags: &Tags) -> Option<Self> {
        let text = format!("{}\n{}", tags.software, tags.descriptions.join("\n"));
        let is_setting = |line: &str| ["SI.", "scanimage.", "state."].iter().any(|start| line.starts_with(start));
        text.split(['\n', '\r']).any(is_setting).then_some(Self(text))
    }

    /// The value of the first setting whose name ends in one of these, which are its names in different releases.
    fn get(&self, names: &[&str]) -> Option<&str> {
        let settings = || self.0.split(['\n', '\r']).filter_map(|line| line.split_once('='));
        let named = |name: &&str| {
            settings().find(|(own, _)| {
                own.trim().strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
            })
        };
        names.iter().find_map(named).map(|(_, value)| value.trim())
    }

    /// None for `Inf` and `[]`.
    fn count(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.get(&[name])?.parse::<u32>().ok().filter(|&count| count > 0))
            .map(|count| count as usize)
    }

    fn is_on(&self, names: &[&str]) -> Option<bool> {
        self.get(names).map(|value| matches!(value, "true" | "1"))
    }

    /// Channels change fastest, then the frames of one slice, slices, and volumes. Frames that were taken while the focus
    /// flew back follow each volume, and are left out.
    pub fn arrange(&self, file: &Pages) -> Result<Arrangement> {
        let pictures = file.pictures();
        let listed = |list: &str| list.split(|c: char| !c.is_ascii_digit()).filter(|name| !name.is_empty()).count();
        let channels = self.get(&["channelSave", "channelsSave"]).map(listed).or(self.count(&["numberOfChannelsSave"]));
        let channels = channels.unwrap_or(1).max(1);
        let fast =
            self.is_on(&["hFastZ.enable", "fastZEnable"]) == Some(true) || self.get(&["stackMode"]) == Some("'fast'");
        let averaged = self.count(&["logAverageFactor", "numAvgFramesSave"]).unwrap_or(1);
        let dwell =
            self.count(&["framesPerSlice", "acqNumFrames", "numberOfFrames"]).map(|frames| frames.div_ceil(averaged));
        let slices = match self.count(&["actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices"]) {
            _ if self.is_on(&["hStackManager.enable"]) == Some(false) => 1,
            Some(slices) => slices,
            None => dwell.map_or(1, |dwell| (pictures.len() / channels / dwell).max(1)),
        };
        let dwell = dwell.filter(|_| slices > 1).unwrap_or(1);
        let flown =
            self.count(&["numFramesPerVolumeWithFlyback", "hFastZ.numFramesPerVolume"]).filter(|_| fast && slices > 1);
        let period = flown.unwrap_or(0).max(slices * dwell);
        // A later file of a recording begins where the one before stopped.
        let first = (self.count(&["frameNumberAcquisition", "frameNumbers"]).unwrap_or(1) - 1) / averaged;
        let place = |(index, &page): (usize, &usize)| {
            let frame = first + index / channels;
            let within = frame % period;
            let place = [frame / period, within / dwell, within % dwell, index % channels];
            (place[1] < slices).then_some((place, Plane { file: 0, page }))
        };
        let placed: Vec<_> = pictures.iter().enumerate().filter_map(place).collect();
        let mut arrangement = Arrangement::placed([T, Z, T, C], &placed, of_page(file.pages[pictures[0]]))?;

        let own = resolution(&file.tags);
        let calibration = &mut arrangement.notes.calibration;
        calibration.unit = "um".into();
        calibration.pixel =
            own.pixel.zip(nanometres(&own.unit)).map(|(pixel, unit)| pixel.map(|size| size * unit / 1e3));
        let step =
            self.get(&["actualStackZStepSize", "stackZStepSize", "zStepSize"]).and_then(|step| step.parse().ok());
        calibration.spacing = step.map(f64::abs).filter(|step| slices > 1 && is_size(step));
        let frames = averaged as f64 * if dwell > 1 { 1.0 } else { period as f64 };
        calibration.interval = positive(self.get(&["scanFramePeriod"])).map(|seconds| seconds * frames);
        Ok(arrangement)
    }
}
