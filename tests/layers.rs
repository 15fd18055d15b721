//! The source's layers point down, and no file depends on itself through others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// From the top. Each may use those after it.
const LAYERS: &[&str] = &[
    "ffi",
    "api",
    "schedule",
    "gpu",
    "pipeline",
    "config",
    "stateful",
    "output",
    "solver",
    "objective",
    "rules",
    "adjust",
    "select",
    "row",
    "text",
    "simd",
    "host",
    "scratch",
    "heapsort",
    "error",
    "outcome",
    "options",
    "limits",
];

type Module = Vec<String>;

/// Each module's code, without comments or tests.
fn modules() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).unwrap() {
            let path: PathBuf = entry.unwrap().path();
            let name = path.strip_prefix(&root).unwrap().with_extension("");
            let mut module: Module =
                name.iter().map(|part| part.to_str().unwrap().to_owned()).collect();
            module.pop_if(|last| last == "mod");
            if module.ends_with(&["tests".into()]) || module == ["lib"] {
                continue;
            } else if path.is_dir() {
                folders.push(path);
                continue;
            }
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            found.insert(
                module,
                lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join(" "),
            );
        }
    }
    found
}

/// The modules that `code` names, through `crate::`, `super::` or `mod`.
fn used_by(module: &Module, code: &str, all: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let mut used: BTreeSet<Module> =
        all.keys().filter(|other| other[..other.len() - 1] == **module).cloned().collect();
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        // `$crate::` is how a macro names its own file's items.
        if code[..start].ends_with(|letter| is_in_path(letter) || letter == '$') {
            continue;
        }
        let (path, rest) =
            code[start..].split_at(code[start..].find(|letter| !is_in_path(letter)).unwrap());
        let group = rest.strip_prefix('{').map_or("", |group| group.split(';').next().unwrap());
        for item in
            group.split(',').filter(|item| group.is_empty() || item.contains(char::is_alphabetic))
        {
            let mut target = module.clone();
            for part in format!("{path}{}", item.trim_matches([' ', '}'])).split("::") {
                match part {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    _ => target.push(part.to_owned()),
                }
            }
            while !target.is_empty() && !all.contains_key(&target) {
                target.pop();
            }
            assert!(!target.is_empty(), "{module:?} reaches {path}{item} through the crate's root");
            used.insert(target);
        }
    }
    used.remove(module);
    used
}

fn graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let all = modules();
    let graph: BTreeMap<_, _> =
        all.iter().map(|(module, code)| (module.clone(), used_by(module, code, &all))).collect();
    let [run, prepare, row] = [&["pipeline", "run"][..], &["pipeline", "prepare"], &["row"]]
        .map(|path| Vec::from_iter(path.iter().map(|part| part.to_string())));
    assert!(
        graph[&run].contains(&prepare) && graph[&run].contains(&row),
        "imports are not being found"
    );
    graph
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let depth = |module: &Module| {
        LAYERS
            .iter()
            .position(|layer| *layer == module[0])
            .unwrap_or_else(|| panic!("{module:?} is in no layer"))
    };
    for (module, used) in graph() {
        for other in used {
            assert!(
                depth(&other) >= depth(&module),
                "{module:?} uses {other:?}, which is above it"
            );
        }
    }
}

#[test]
fn no_file_is_in_a_cycle() {
    let mut left = graph();
    // What uses nothing that is left, or is used by nothing, is in no cycle.
    while let Some(outside) = left.keys().find(|&module| {
        !left[module].iter().any(|other| left.contains_key(other))
            || !left.values().any(|used| used.contains(module))
    }) {
        left.remove(&outside.clone());
    }
    assert!(left.is_empty(), "these are in a cycle: {:?}", left.keys());
}

#[test]
fn only_ffi_and_host_may_be_unsafe() {
    let allowing = modules().into_iter().filter(|(_, code)| code.contains("unsafe_code"));
    assert_eq!(Vec::from_iter(allowing.map(|(module, _)| module)), [["ffi"], ["host"]]);
}
