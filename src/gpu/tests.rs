//! The shaders, checked without a device.

use std::collections::BTreeMap;

use naga::back::hlsl;
use naga::{AddressSpace, StorageAccess};

use super::layout::*;
use super::options::BINDINGS;
use super::shader::Kernel;
use super::translated;

fn kernel_names() -> [&'static str; Kernel::NAMES.len()] {
    Kernel::NAMES.map(|name| name.to_str().unwrap())
}

#[test]
fn every_kernel_keeps_its_name_in_spir_v_msl_and_hlsl() {
    let (module, info) = translated::module();
    assert_eq!(module.entry_points.len(), Kernel::NAMES.len());
    let (mut direct3d, options, pipeline) = (String::new(), Default::default(), Default::default());
    hlsl::Writer::new(&mut direct3d, &options, &pipeline).write(&module, &info, None).unwrap();
    let vulkan = String::from_utf8_lossy(translated::spir_v());
    let metal = str::from_utf8(translated::msl()).unwrap();
    for name in kernel_names() {
        assert!(vulkan.contains(&format!("{name}\0")), "{name}");
        assert!(metal.contains(&format!("kernel void {name}(")), "{name}");
        assert!(direct3d.contains(&format!("void {name}(")), "{name}");
    }
}

#[test]
fn metal_needs_nothing_but_the_buffers_at_their_bindings() {
    let metal = str::from_utf8(translated::msl()).unwrap();
    for (binding, name) in ["parameters", "logits", "masks", "results"].iter().enumerate() {
        assert!(metal.contains(&format!("& {name} [[buffer({binding})]]")), "{name}");
    }
    assert!(!metal.contains("_buffer_sizes."), "the sizes' buffer is read");
    assert!(metal.contains("};\nconstant _mslBufferSizes _buffer_sizes = {};\n"));
    for kernel in metal.split("\nkernel void ").skip(1) {
        let (arguments, body) = kernel.split_once("\n) {\n").unwrap();
        assert!(
            arguments
                .lines()
                .skip(1)
                .all(|line| line.ends_with("]]") && !line.contains("buffer(8)")),
            "{arguments}"
        );
        assert!(body.starts_with("    threadgroup "), "{arguments}");
    }
}

#[test]
fn rust_and_wgsl_agree_on_the_bindings_and_on_the_sizes_of_structs() {
    let (module, _) = translated::module();
    let found = module.global_variables.iter().filter_map(|(_, variable)| {
        let AddressSpace::Storage { access } = variable.space else { return None };
        Some((variable.binding?.binding, !access.contains(StorageAccess::STORE)))
    });
    let expected = (0..).zip(BINDINGS.map(|(_, is_read_only)| is_read_only));
    assert_eq!(BTreeMap::from_iter(found), BTreeMap::from_iter(expected));

    for (name, size) in [
        ("Header", size_of::<Header>()),
        ("Tile", size_of::<Tile>()),
        ("Progress", size_of::<Progress>()),
    ] {
        let (_, found) =
            module.types.iter().find(|(_, each)| each.name.as_deref() == Some(name)).unwrap();
        assert_eq!(found.inner.size(module.to_ctx()) as usize, size, "{name}");
    }
}

#[test]
fn the_shaders_fit_the_least_that_webgpu_and_phones_offer() {
    let (module, info) = translated::module();
    for (index, entry_point) in module.entry_points.iter().enumerate() {
        let workgroup_bytes: u32 = (module.global_variables.iter())
            .filter(|&(handle, _)| !info.get_entry_point(index)[handle].is_empty())
            .filter(|(_, variable)| variable.space == AddressSpace::WorkGroup)
            .map(|(_, variable)| {
                module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)
            })
            .sum();
        assert!((1..=16_352).contains(&workgroup_bytes), "{}: {workgroup_bytes}", entry_point.name);
        assert_eq!(entry_point.workgroup_size, [128, 1, 1]);
    }
}
