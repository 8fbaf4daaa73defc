//! The rules of `docs/architecture.md` on who may import whom, checked on the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// From the bottom up.
const LAYERS: &str = "error outcome frames compute context noise simulate operator prior solve papers denoise deconvolve \
                      train io report request reproduce cli";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file under a folder, as its module's path, with its code: no comments, and no tests.
fn sources(folder: &Path) -> BTreeMap<Vec<String>, String> {
    let mut found = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(sources(&path));
        } else if !["tests.rs", "testing.rs", "lib.rs", "main.rs"].iter().any(|name| path.ends_with(name)) {
            let (text, module) =
                (std::fs::read_to_string(&path).unwrap(), path.strip_prefix(root()).unwrap().with_extension(""));
            let lines = text
                .split("#[cfg(test)]\nmod tests")
                .next()
                .unwrap()
                .lines()
                .filter(|line| !line.trim().starts_with("//"));
            let names = module.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod");
            found.insert(names.collect(), lines.collect::<Vec<_>>().join("\n"));
        }
    }
    found
}

/// The files that each file names, and that each `mod.rs` declares.
fn imports() -> BTreeMap<Vec<String>, BTreeSet<Vec<String>>> {
    let files = sources(&root());
    let of_file = |(module, code): (&Vec<String>, &String)| {
        let parent = &module[..module.len() - 1];
        let mut named: Vec<Vec<String>> =
            files.keys().filter(|other| other[..other.len() - 1] == module[..]).cloned().collect();
        for (prefix, base) in [("crate::", &[][..]), ("super::", parent)] {
            for rest in code.split(prefix).skip(1) {
                let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
                let (path, rest) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
                let group = rest.strip_prefix('{').map_or("", |inside| inside.split('}').next().unwrap());
                let full = |last: &str| {
                    base.iter()
                        .cloned()
                        .chain(format!("{path}{}", last.trim()).split("::").map(str::to_owned))
                        .collect()
                };
                named.extend(group.split(',').map(full));
            }
        }
        let file = |path: Vec<String>| {
            (1..=path.len()).rev().map(|end| path[..end].to_vec()).find(|own| files.contains_key(own))
        };
        let tested = |path: &Vec<String>| !path.iter().any(|name| name == "testing");
        let found = named.into_iter().filter(tested).map(|path| {
            file(path.clone()).unwrap_or_else(|| panic!("{module:?} takes {path:?} from the crate's root"))
        });
        (module.clone(), found.filter(|other| other != module).collect())
    };
    files.iter().map(of_file).collect()
}

#[test]
fn a_folder_uses_only_those_below_it() {
    let height = |module: &[String]| LAYERS.split_whitespace().position(|layer| layer == module[0]).unwrap();
    for (module, others) in imports() {
        assert!(others.iter().all(|other| height(other) <= height(&module)), "{module:?} imports {others:?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    assert!(left.len() > 100);
    while let Some(leaf) = left.iter().find(|(_, others)| others.iter().all(|other| !left.contains_key(other))) {
        let leaf = leaf.0.clone();
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "a circle is among {:?}", left.keys());
}

#[test]
fn only_the_command_line_knows_of_flags() {
    for (module, code) in sources(&root()).into_iter().filter(|(module, _)| module[0] != "cli") {
        let names_a_flag = code.split(" --").skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
        assert!(!code.contains("clap") && !names_a_flag, "{module:?}");
    }
}
