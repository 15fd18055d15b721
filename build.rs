//! Assembles the shaders, and with the `header` feature makes the C header. It writes only to `OUT_DIR`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=shaders");

    let curve_files = wgsl_files("shaders/curves");
    let curves = Vec::from_iter(curve_files.iter().filter_map(|file| file.file_stem()?.to_str()));
    let mut module = shared_declarations() + &curve_sum(&curves);
    for file in wgsl_files("shaders").iter().chain(&curve_files) {
        module += &fs::read_to_string(file).expect("a shader is UTF-8");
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

/// The WGSL for the constants and structs that the library compiles as Rust.
fn shared_declarations() -> String {
    macro_rules! wgsl_type {
        ([$element:ident; $length:ident]) => {
            concat!("array<", stringify!($element), ", ", stringify!($length), ">")
        };
        ($scalar:ident) => {
            stringify!($scalar)
        };
    }
    macro_rules! shared {
        (
            $($(#[$doc:meta])* const $constant:ident = $value:literal;)*
            ---
            $($(#[$about:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $type:tt,)* })*
        ) => {
            concat!(
                $("const ", stringify!($constant), " = ", $value, "u;\n",)*
                $("struct ", stringify!($name), " {\n",
                    $("    ", stringify!($field), ": ", wgsl_type!($type), ",\n",)*
                "}\n",)*
            )
        };
    }
    include!("src/gpu/shared.rs").to_owned()
}

/// The function that calls each file of `shaders/curves`, with its gain.
fn curve_sum(curves: &[&str]) -> String {
    let mut text = format!("const CURVE_COUNT = {}u;\n", curves.len());
    text += "fn add_curves(problem: Problem, at: Point, sum: ptr<function, TermGradient>) {\n";
    for (index, name) in curves.iter().enumerate() {
        let gain = format!("problem.curve_gains[{index}]");
        writeln!(text, "    if {gain} > 0.0 {{ add_{name}({gain}, at, sum); }}")
            .expect("a string grows");
    }
    text + "}\n"
}

#[cfg(feature = "header")]
fn make_header(path: &Path) {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    // If the source does not parse, the compiler is about to say why, and more clearly.
    match cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs").generate() {
        Ok(header) => drop(header.write_to_file(path)),
        Err(error) => write(path, &format!("#error cbindgen failed: {error}\n")),
    }
}
