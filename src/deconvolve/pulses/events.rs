//! Events as a list, and from a frame of spikes to one.

use super::shape::off_centre;
use crate::frames::{Array, ArrayExt, coordinates};

/// What the events are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Events {
    /// Of either sign, like reflections.
    Signed,
    /// Of one sign, like molecules.
    Positive,
    /// Of one sign, each starting a pulse that rises fast and decays, like a neuron's spikes.
    OneSided,
}

/// One molecule or other spot in a movie. Lengths are in samples and sizes in the frames' units. The last three are NaN for
/// signed events.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Event {
    /// Counted from 0.
    pub frame: u32,
    /// Depth, row and column; a whole number is a sample's centre. In pictures the depth is 0.
    pub position: [f32; 3],
    /// Under a PSF of sum 1, its whole light.
    pub brightness: f32,
    /// The background's value there.
    pub background: f32,
    /// The deviation of the Gaussian that is nearest to it.
    pub sigma: f32,
    /// The standard deviation of its row, or of its column.
    pub uncertainty: f32,
}

/// The events in one `frame` of `spikes` that were found with this `pulse`. An event between samples
/// is shared by its neighbours, so each peak is taken together with those of its own sign.
pub fn peaks(frame: usize, spikes: &Array, pulse: &Array) -> Vec<Event> {
    let (rank, shape, values) = (spikes.ndim(), spikes.shape(), spikes.values());
    let offset = off_centre(pulse);
    let steps: Vec<Vec<usize>> = (0..3usize.pow(rank as u32)).map(|i| coordinates(i, &vec![3; rank])).collect();
    let event = |(index, &peak): (usize, &f32)| {
        let at = coordinates(index, shape);
        let (mut total, mut moment) = (0.0, vec![0.0; rank]);
        for (order, step) in steps.iter().enumerate() {
            let inside = |axis: usize| (at[axis] + step[axis]).checked_sub(1).filter(|&i| i < shape[axis]);
            let neighbour = (0..rank).try_fold(0, |index, axis| Some(index * shape[axis] + inside(axis)?));
            let share = neighbour.map_or(0.0, |neighbour| (values[neighbour] / peak).max(0.0));
            if share > 1.0 || (share == 1.0 && order < steps.len() / 2) {
                return None;
            }
            total += share;
            moment.iter_mut().zip(step).for_each(|(moment, &step)| *moment += share * (step as f32 - 1.0));
        }
        let along = |axis: usize| at[axis] as f32 + moment[axis] / total + offset[axis];
        let (position, unknown) = ([0, 1, 2].map(|axis| (axis + rank).checked_sub(3).map_or(0.0, along)), f32::NAN);
        Some(Event {
            frame: frame as u32,
            position,
            brightness: total * peak,
            background: unknown,
            sigma: unknown,
            uncertainty: unknown,
        })
    };
    values.iter().enumerate().filter(|(_, spike)| **spike != 0.0).filter_map(event).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_shared_by_two_samples_is_one_event_between_them() {
        let spikes = Array::new(&[2, 5], vec![3., 1., 0., 0., 0., 0., 0., 0., -2., -2.]);
        let found = peaks(0, &spikes, &Array::new(&[1, 1], vec![1.0]));
        let found: Vec<_> = found.iter().map(|event| (event.position, event.brightness)).collect();
        assert_eq!(found, [([0.0, 0.0, 0.25], 4.0), ([0.0, 1.0, 3.5], -4.0)]);
    }
}
