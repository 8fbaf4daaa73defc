use rand::RngExt;
use unsmear::frames::{Array, ArrayExt, stats};
use unsmear::simulate::{self, calcium, gaussian, with_noise};

use super::{Desk, random};

#[test]
fn a_spike_sits_where_a_one_sided_pulse_begins() {
    let desk = Desk::new();
    let pulse = Array::from_fn(&[241], |at| at[0].saturating_sub(119) as f32)
        .mapv(|age| (-age / 20.0).exp() - (-age / 1.5).exp());
    let recording = simulate::pulses(&pulse, &[4000], 6, 0.005, &mut random(0)).noisy(0.1, &mut random(1));
    desk.save("traces.npy", &recording.frames);
    let details = &desk.ok("deconvolve traces.npy -o out")["details"];
    assert_eq!((&details["events"], &details["response"]), (&"one-sided".into(), &"linear".into()));
    let [found, truth] = [desk.load("out/sparse.npy"), recording.sparse]
        .map(|spikes| spikes.windows(vec![1, 3]).into_iter().map(|three| three.sum()).collect::<Vec<f32>>());
    // The true pulse peaks at 0.75, and the one found at 1. Some of each spike goes to its neighbours.
    let (cosine, size) =
        (stats::cosine(&found, &truth), stats::dot(&found, &truth) / stats::dot(&truth, &truth) / 0.75);
    assert!(cosine > 0.95 && (size - 1.0).abs() < 0.15, "{cosine}, {size}");
}

/// A trace with this decay time and a noise of 0.1, and its spikes.
fn cell(decay: f32, stream: usize) -> (Array, Array) {
    let mut random = random(stream);
    let spikes = Array::from_fn(&[2000], |_| f32::from(random.random_bool(0.01)));
    (with_noise(calcium(&spikes.values(), 0.5, decay), 0.1, &mut random), spikes)
}

#[test]
fn each_cell_gets_its_own_sign_noise_decay_and_verdict() {
    let desk = Desk::new();
    let drifting = calcium(&gaussian(&[2000], &mut random(9)).values(), 0.5, 10.0);
    let traces = [
        cell(10.0, 0).0,
        cell(40.0, 1).0 * 50.0,
        -cell(10.0, 2).0,
        cell(10.0, 3).0,
        cell(10.0, 4).0,
        drifting,
        Array::ones(vec![2000]),
    ];
    let row = |t: usize| traces.each_ref().map(|trace| trace[[t]].to_string()).join(",") + "\n";
    desk.write("cells.csv", "a,slow,down,=d,e,drift,dead\n".to_string() + &(0..2000).map(row).collect::<String>());
    assert_eq!(desk.ok("deconvolve cells.csv -o out")["cells"]["distrusted"], serde_json::json!(["drift", "dead"]));
    let table = desk.text("out/cells.csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        (&rows[0][..5], rows[4][0], rows[7][4]),
        (&["cell", "sign", "noise", "decay [frames]", "verdict"][..], "'=d", "failed")
    );
    for (row, truth) in rows[1..].iter().zip([[1.0, 0.1, 10.0], [1.0, 5.0, 40.0], [-1.0, 0.1, 10.0]]) {
        assert!((0..3).all(|i| (row[i + 1].parse::<f32>().unwrap() / truth[i] - 1.0).abs() < 0.2), "{row:?}");
    }
}

#[test]
fn blanks_gaps_bleaching_and_jumps_give_no_false_spikes() {
    type Change = fn(usize, f32) -> f32;
    let (desk, (trace, truth)) = (Desk::new(), cell(10.0, 0));
    let changes: [(&str, Change); 7] = [
        ("blank frames", |t, value| {
            if [0, 300].contains(&t) || (700..712).contains(&t) || (1200..1260).contains(&t) {
                0.0
            } else {
                value + 5.0
            }
        }),
        ("missing frames", |t, value| if (1000..1040).contains(&t) { f32::NAN } else { value }),
        ("bleaching", |t, value| value + 8.0 * (-(t as f32) / 60.0).exp()),
        ("jumps", |t, value| value + 3.0 * f32::from((600..700).contains(&t) || t > 1400)),
        ("a late rise", |t, value| value + 4.0 * f32::from(t > 1970)),
        ("a late fall", |t, value| value - 9.0 * f32::from(t > 1900)),
        ("downwards", |_, value| -value),
    ];
    for (name, change) in changes {
        desk.save("in.npy", &Array::from_fn(&[1, 2000], |at| change(at[1], trace[[at[1]]])));
        desk.ok("deconvolve in.npy -o out");
        let found = desk.load("out/sparse.npy").abs().into_values();
        let sums = (3..1997).map(|t| [&found, &truth.values()[..]].map(|own| own[t - 3..=t + 3].iter().sum::<f32>()));
        let worst = sums.filter(|[_, truth]| *truth == 0.0).map(|[found, _]| found).fold(0.0, f32::max);
        let total = found.iter().sum::<f32>() / truth.sum();
        assert!(worst < 0.4 && (0.6..1.2).contains(&total), "{name}: a false spike of {worst}, and {total} of all");
    }
}

#[test]
fn copies_of_one_short_trace_get_a_short_wavelet_and_are_not_trusted() {
    let desk = Desk::new();
    let ricker = Array::from_fn(&[61], |at| ((at[0] as f32 - 30.0) / 8.0).powi(2))
        .mapv(|square| (1.0 - 2.0 * square) * (-square).exp());
    for stream in 0..4 {
        let trace = simulate::pulses(&ricker, &[200], 1, 0.15, &mut random(stream)).frames.part(0);
        let noise = 0.02 * stats::deviation(&trace.values());
        desk.save("stack.npy", &with_noise(Array::stack(&vec![trace; 20]), noise, &mut random(9)));
        desk.exits(3, "deconvolve stack.npy -o out");
        assert!(desk.load("out/common.npy").len() < 120, "{stream}");
    }
}
