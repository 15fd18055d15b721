//! The shaders as SPIR-V and MSL, made on first use. The source is fixed, and a test makes both, so they cannot fail.

use std::sync::LazyLock;

use naga::back::{msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ResourceBinding};

use super::layout::WGSL;
use super::options::BINDINGS;

/// The parsed shaders. They are validated with no optional capability.
pub(super) fn module() -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(WGSL)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(WGSL)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(WGSL))))
}

pub(super) fn spir_v() -> &'static [u8] {
    static WORDS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let (mut module, info) = module();
        // Lanes pass keys to each other through this buffer. Under Vulkan's older memory model, a barrier
        // promises that only for a coherent one.
        for (_, variable) in module.global_variables.iter_mut() {
            if variable.name.as_deref() == Some("words") {
                variable.memory_decorations |= naga::MemoryDecorations::COHERENT;
            }
        }
        // The shaders write workgroup memory before they read it, and each of their loops ends.
        let options = spv::Options {
            flags: spv::WriterFlags::empty(),
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            ..Default::default()
        };
        spv::write_vec(&module, &info, &options, None).expect("naga writes SPIR-V")
    });
    bytemuck::cast_slice(&WORDS)
}

pub(super) fn msl() -> &'static [u8] {
    static TEXT: LazyLock<String> = LazyLock::new(|| {
        let (module, info) = module();
        let targets = (0..).zip(BINDINGS).map(|(slot, (_, is_read_only))| {
            let target = msl::BindTarget {
                buffer: Some(slot),
                mutable: !is_read_only,
                ..Default::default()
            };
            (ResourceBinding { group: 0, binding: slot.into() }, target)
        });
        let resources = msl::EntryPointResources {
            resources: targets.collect(),
            sizes_buffer: Some(BINDINGS.len() as u8),
            ..Default::default()
        };
        let names = module.entry_points.iter().map(|entry_point| entry_point.name.clone());
        let options = msl::Options {
            lang_version: (2, 0),
            per_entry_point_map: names.map(|name| (name, resources.clone())).collect(),
            fake_missing_bindings: false,
            zero_initialize_workgroup_memory: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        let written = msl::write_string(&module, &info, &options, &Default::default());
        with_only_buffers_as_arguments(&written.expect("naga writes MSL").0) + "\0"
    });
    &TEXT.as_bytes()[..TEXT.len() - 1]
}

/// naga makes each workgroup variable an argument of its kernel, whose size the host would have to set, and
/// adds a buffer of the other buffers' sizes, which nothing reads. This declares them in the shader instead.
fn with_only_buffers_as_arguments(msl: &str) -> String {
    let (mut text, mut declarations) = (String::new(), String::new());
    for line in msl.split_inclusive('\n') {
        if let Some(variable) = line.strip_prefix(", threadgroup ") {
            declarations += &format!("    threadgroup {};\n", variable.trim_end().replace('&', ""));
        } else if line.starts_with("struct _mslBufferSizes") {
            text += line;
            declarations += "constant _mslBufferSizes _buffer_sizes = {};\n";
        } else if !line.starts_with(", constant _mslBufferSizes&") {
            text += line;
        }
        // These end a kernel's arguments, and a struct.
        if [") {\n", "};\n"].contains(&line) {
            text += &std::mem::take(&mut declarations);
        }
    }
    text
}
