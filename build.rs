//! Assembles the shaders, and with the `header` feature makes the C header. It writes only to `OUT_DIR`.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=shaders");

    let curve_files = wgsl_files("shaders/curves");
    let curves = Vec::from_iter(curve_files.iter().filter_map(|file| file.file_stem()?.to_str()));
    let mut module = shared_declarations(curves.len()) + &curve_sum(&curves);
    for folder in ["common", "kernels", "solver", "curves"] {
        for file in wgsl_files(&format!("shaders/{folder}")) {
            module += &fs::read_to_string(file).expect("a shader is UTF-8");
        }
    }
    write(&out.join("shaders.wgsl"), &module);
    write(&out.join("shader_curves.rs"), &format!("{curves:?}"));

    #[cfg(feature = "header")]
    make_header(&out.join("composimplex.h"));
}

fn write(path: &Path, text: &str) {
    fs::write(path, text).expect("OUT_DIR is writable");
}

/// By name.
fn wgsl_files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the shaders are there").flatten();
    let paths = entries.map(|entry| entry.path());
    let mut files =
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|end| end == "wgsl")));
    files.sort();
    files
}

/// A struct's field: its name, its type or its elements' type, and its length if it is an array.
type Field = (&'static str, &'static str, Option<usize>);

/// The WGSL for the constants and structs that the library compiles as Rust.
fn shared_declarations(curve_count: usize) -> String {
    macro_rules! field {
        ($name:ident: [$element:ident; CURVE_COUNT]) => {
            (stringify!($name), stringify!($element), Some(curve_count))
        };
        ($name:ident: [$element:ident; $length:literal]) => {
            (stringify!($name), stringify!($element), Some($length))
        };
        ($name:ident: $single:ident) => {
            (stringify!($name), stringify!($single), None)
        };
    }
    macro_rules! shared {
        (
            $($(#[$doc:meta])* const $constant:ident = $value:literal;)*
            ---
            $($(#[$about:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $type:tt,)* })*
        ) => {
            concat!($("const ", stringify!($constant), " = ", $value, "u;\n",)*).to_owned()
                $(+ &declare_struct(stringify!($name), &[$(field!($field: $type)),*]))*
        };
    }
    include!("src/gpu/shared.rs")
}

/// Those that lie among the parameters' words also get their size, and a function that reads one from there.
fn declare_struct(name: &str, fields: &[Field]) -> String {
    let members = String::from_iter(fields.iter().map(|(field, element, length)| match length {
        Some(length) => format!("    {field}: array<{element}, {length}>,\n"),
        None => format!("    {field}: {element},\n"),
    }));
    let declaration = format!("struct {name} {{\n{members}}}\n");
    if !["Row", "Rule", "Edit", "Problem"].contains(&name) {
        return declaration;
    }
    let mut words = 0;
    let values = String::from_iter(fields.iter().map(|(_, element, length)| {
        let reads = Vec::from_iter((0..length.unwrap_or(1)).map(|_| {
            words += 1;
            format!("bitcast<{element}>(parameters.words[at + {}u])", words - 1)
        }));
        format!("        {}({}),\n", if length.is_some() { "array" } else { "" }, reads.join(", "))
    }));
    let size = format!("const {}_WORDS = {words}u;\n", name.to_uppercase());
    format!(
        "{declaration}{size}fn read_{name}(at: u32) -> {name} {{\n    return {name}(\n{values}    );\n}}\n"
    )
}

/// The function that calls each file of `shaders/curves`, with its gain.
fn curve_sum(curves: &[&str]) -> String {
    let calls = String::from_iter(curves.iter().enumerate().map(|(index, name)| {
        let gain = format!("problem.curve_gains[{index}]");
        format!("    if {gain} > 0.0 {{ add_{name}({gain}, at, sum); }}\n")
    }));
    format!(
        "fn add_curves(problem: Problem, at: Point, sum: ptr<function, TermGradient>) {{\n{calls}}}\n"
    )
}

#[cfg(feature = "header")]
fn make_header(path: &Path) {
    println!("cargo::rerun-if-changed=src/ffi");
    let config = cbindgen::Config::from_file("src/ffi/cbindgen.toml").expect("the config is valid");
    // If the source does not parse, the compiler is about to say why, and more clearly.
    match cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs").generate() {
        Ok(header) => drop(header.write_to_file(path)),
        Err(error) => write(path, &format!("#error cbindgen failed: {error}\n")),
    }
}
