//! The papers' claims, on the quick figures.

use std::collections::HashMap;

use unsmear::frames::ArrayExt;
use unsmear::frames::stats;

use super::Desk;

struct Row(HashMap<String, String>);

impl Row {
    fn get(&self, column: &str) -> f32 {
        self.0[column].parse().unwrap()
    }

    fn is(&self, column: &str, value: &str) -> bool {
        self.0[column] == value
    }
}

fn table(name: &str) -> Vec<Row> {
    let desk = Desk::new();
    desk.ok(&format!("reproduce {name} --quick"));
    assert!(stats::deviation(&desk.load(&format!("figures/{name}.png")).values()) > 5.0);
    let mut reader = csv::Reader::from_path(desk.path(&format!("figures/{name}.csv"))).unwrap();
    reader.deserialize().map(|row| Row(row.unwrap())).collect()
}

fn column(rows: &[Row], name: &str, keep: impl Fn(&Row) -> bool) -> Vec<f32> {
    let values: Vec<f32> = rows.iter().filter(|row| keep(row)).map(|row| row.get(name)).collect();
    assert!(!values.is_empty());
    values
}

#[test]
fn preconditioning_makes_a_general_filter_s_landscape_like_an_orthogonal_one_s() {
    let rows = table("sphere-landscape");
    let [orthogonal, general, preconditioned] =
        ["orthogonal filter", "general filter", "general filter with preconditioning"].map(|case| {
            let (low, high) = stats::extremes(&column(&rows, "loss", |row| row.is("case", case)));
            high / low
        });
    assert!(
        (preconditioned / orthogonal - 1.0).abs() < 0.2 && general > 2.0 * orthogonal,
        "{orthogonal} {general} {preconditioned}"
    );
}

#[test]
fn descent_on_the_sphere_converges_and_repeats_with_its_seed() {
    let [errors, again] = [(); 2].map(|()| column(&table("sphere-convergence"), "error", |row| row.is("start", "1")));
    assert!(errors[errors.len() - 1] < 0.03 && errors[0] > 0.1 && errors == again, "{errors:?}");
}

#[test]
fn log_cosh_succeeds_more_often_than_l4() {
    let rows = table("success-rates");
    let [ours, rival] =
        ["mgd", "l4"].map(|method| stats::mean(&column(&rows, "success_rate", |row| row.is("method", method))));
    assert!(ours > rival + 0.15, "{ours} and {rival}");
}

#[test]
fn log_cosh_recovers_the_picture_better_than_l4() {
    let rows = table("image-recovery");
    let psnr = |input, method| column(&rows, "psnr", |row| row.is("input", input) && row.is("method", method))[0];
    for (input, least) in [("spikes", 50.0), ("motion blur", 30.0)] {
        let [ours, rival] = ["log-cosh", "ℓ4"].map(|method| psnr(input, method));
        assert!(ours > least && ours > rival + 3.0, "{input}: {ours} dB and {rival} dB");
    }
    assert!(psnr("spikes", "our default") > 100.0 && psnr("motion blur", "our default") > 30.0);
}

#[test]
fn the_flip_leaves_the_flat_region_opposite_the_answer() {
    let rows = table("latent-landscape");
    let [with, without] = ["with the flip", "without the flip"]
        .map(|series| column(&rows, "distance", |row| row.is("series", series)).pop().unwrap());
    assert!(with < 0.01 && without > 0.3, "{with} and {without}");
}

#[test]
fn barely_visible_digits_are_recovered() {
    assert!(
        table("digit-grid")
            .iter()
            .filter(|row| row.get("variance") >= 1.0)
            .all(|row| row.get("image_mse") < row.get("noisy_mse") / 5.0)
    );
}

#[test]
fn the_error_of_a_random_generator_is_the_noise_times_k_over_n() {
    for row in table("synthetic-rate") {
        let rate = row.get("variance") * row.get("k") / 1500.0;
        assert!((row.get("image_mse") - rate).abs() < 0.35 * rate + 1e-5, "{:?}", row.0);
    }
}

#[test]
fn a_larger_latent_fits_better_and_lets_more_noise_through() {
    let rows = table("learned-rate");
    let [small, large] = ["10", "20"].map(|k| column(&rows, "image_mse", |row| row.is("k", k)));
    assert!(large[0] < small[0] && large[2] - large[0] > 1.3 * (small[2] - small[0]), "{small:?} {large:?}");
}

#[test]
fn an_hourglass_passes_less_noise_than_the_bound() {
    assert!(
        table("hourglass-rate")
            .iter()
            .all(|row| row.get("largest_share") < row.get("bound") && row.get("mean_share") > 0.0)
    );
}

#[test]
fn the_error_of_sensing_is_the_noise_times_k_over_m() {
    assert!(table("sensing-rate").iter().all(|row| (0.6..2.0).contains(&(row.get("image_mse") / row.get("rate")))));
}
