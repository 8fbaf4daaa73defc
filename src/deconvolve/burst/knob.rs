pub fn knob(name: &str, usual: f32) -> f32 {
    static ALL: std::sync::LazyLock<std::collections::HashMap<String, f32>> = std::sync::LazyLock::new(|| {
        let text = std::env::var("K").unwrap_or_default();
        text.split(',')
            .filter_map(|pair| pair.split_once('='))
            .map(|(k, v)| (k.to_owned(), v.parse().unwrap()))
            .collect()
    });
    ALL.get(name).copied().unwrap_or(usual)
}
