//! From a frame of spikes to a list of events.

use super::shape::centroid;
use crate::frames::{Array, ArrayExt, coordinates};

/// One emitter or reflection.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Along each axis, in samples; a whole number is a sample's centre.
    pub position: Vec<f32>,
    /// Its size. Under a PSF of sum 1, that is its whole light, in the frames' units.
    pub brightness: f32,
}

/// The events in one frame of `spikes` that were found with this `pulse`. An event between samples
/// is shared by its neighbours, so each peak is taken together with those of its own sign.
pub fn events(spikes: &Array, pulse: &Array) -> Vec<Event> {
    let (rank, shape, values) = (spikes.ndim(), spikes.shape(), spikes.values());
    // A pulse is centred to the nearest sample; the rest of the way belongs to the events.
    let offset: Vec<f32> =
        centroid(pulse).iter().zip(pulse.shape()).map(|(centre, side)| centre - (side / 2) as f32).collect();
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
        let position = (0..rank).map(|axis| at[axis] as f32 + moment[axis] / total + offset[axis]).collect();
        Some(Event { position, brightness: total * peak })
    };
    values.iter().enumerate().filter(|(_, spike)| **spike != 0.0).filter_map(event).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_shared_by_two_samples_is_one_event_between_them() {
        let spikes = Array::new(&[2, 5], vec![3., 1., 0., 0., 0., 0., 0., 0., -2., -2.]);
        let found = events(&spikes, &Array::new(&[1, 1], vec![1.0]));
        assert_eq!(
            found,
            [
                Event { position: vec![0.0, 0.25], brightness: 4.0 },
                Event { position: vec![1.0, 3.5], brightness: -4.0 }
            ]
        );
    }
}
