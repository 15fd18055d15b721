//! The shaders, checked without a device.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Expression, Literal, Module, ScalarKind, StorageAccess, TypeInner};

use crate::gpu::buffers::BINDINGS;
use crate::gpu::device::required_limits;
use crate::gpu::layout::*;

/// Validated with no optional capability.
fn module() -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(SOURCE)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE))))
}

fn type_named<'m>(module: &'m Module, name: &str) -> &'m TypeInner {
    &module.types.iter().find(|(_, found)| found.name.as_deref() == Some(name)).expect(name).1.inner
}

#[test]
fn every_shader_file_is_in_the_module() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders")).unwrap() {
        let path = entry.unwrap().path();
        assert!(SOURCE.contains(&std::fs::read_to_string(&path).unwrap()), "{path:?}");
    }
}

#[test]
fn the_shaders_translate_to_msl_hlsl_and_spir_v() {
    let (module, info) = module();
    let options = msl::Options { lang_version: (2, 0), ..Default::default() };
    let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
    let (mut text, options, pipeline) = (String::new(), Default::default(), Default::default());
    let direct3d =
        hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
    let vulkan = spv::write_vec(&module, &info, &Default::default(), None).unwrap();

    let entry_points = ["solve_small", "sweep_tiles", "advance_rows", "score_tiles"];
    assert_eq!(
        Vec::from_iter(metal.entry_point_names.into_iter().map(Result::unwrap)),
        entry_points
    );
    assert_eq!(
        Vec::from_iter(direct3d.entry_point_names.into_iter().map(Result::unwrap)),
        entry_points
    );
    let vulkan = String::from_utf8_lossy(bytemuck::cast_slice(&vulkan)).into_owned();
    assert!(entry_points.iter().all(|name| vulkan.contains(name)));
}

#[test]
fn rust_and_wgsl_lay_the_structs_out_alike() {
    let (module, _) = module();
    let shared = [
        ("Problem", Problem::FIELDS, size_of::<Problem>()),
        ("Control", Control::FIELDS, size_of::<Control>()),
    ];
    for (name, fields, size) in shared {
        let TypeInner::Struct { members, span } = type_named(&module, name) else {
            panic!("{name}")
        };
        let found = members.iter().map(|member| {
            let kind = match module.types[member.ty].inner {
                TypeInner::Scalar(naga::Scalar { kind: ScalarKind::Uint, width: 4 }) => "u32",
                TypeInner::Scalar(naga::Scalar { kind: ScalarKind::Float, width: 4 }) => "f32",
                _ => "other",
            };
            (member.name.as_deref().unwrap(), kind, member.offset as usize)
        });
        assert_eq!((&found.collect::<Vec<_>>()[..], *span as usize), (fields, size));
    }
}

#[test]
fn rust_and_wgsl_agree_on_the_bindings() {
    let (module, _) = module();
    let found = module.global_variables.iter().filter_map(|(_, variable)| {
        let AddressSpace::Storage { access } = variable.space else { return None };
        let TypeInner::Array { stride, .. } = module.types[variable.ty].inner else {
            panic!("{variable:?}")
        };
        let binding = (variable.name.as_deref()?, !access.contains(StorageAccess::STORE));
        Some((variable.binding?.binding, (binding, stride as usize)))
    });
    let strides = [size_of::<Problem>(), 4, 4, size_of::<Control>(), STATE_BYTES, PARTIAL_BYTES, 4];
    assert_eq!(Vec::from_iter(found), Vec::from_iter((0..).zip(BINDINGS.into_iter().zip(strides))));
}

#[test]
fn rust_and_wgsl_agree_on_the_constants() {
    let (module, _) = module();
    for (name, value) in [
        ("SMALL_ROW", SMALL_ROW),
        ("TILE", TILE),
        ("SWEEPS_PER_DISPATCH", SWEEPS_PER_DISPATCH),
        ("SETUP_SWEEPS", SETUP_SWEEPS),
        ("MAX_LEVELS", MAX_LEVELS),
        ("MIRROR_ASCENT", MIRROR_ASCENT),
        ("EXACT", EXACT),
        ("RUNNING", RUNNING),
        ("SOLVED", SOLVED),
    ] {
        let (_, constant) = module
            .constants
            .iter()
            .find(|(_, found)| found.name.as_deref() == Some(name))
            .expect(name);
        assert_eq!(
            module.global_expressions[constant.init],
            Expression::Literal(Literal::U32(value)),
            "{name}"
        );
    }
}

#[test]
fn the_shaders_fit_the_limits_asked_for_and_those_fit_the_defaults_of_webgpu() {
    let (module, limits) = (module().0, required_limits());
    assert!(limits.check_limits(&wgpu::Limits::defaults()));
    let workgroup_bytes: u32 = (module.global_variables.iter())
        .filter(|(_, variable)| variable.space == AddressSpace::WorkGroup)
        .map(|(_, variable)| {
            module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)
        })
        .sum();
    assert!(workgroup_bytes <= limits.max_compute_workgroup_storage_size, "{workgroup_bytes}");
    for entry_point in &module.entry_points {
        assert!(
            entry_point.workgroup_size.iter().product::<u32>()
                <= limits.max_compute_invocations_per_workgroup
        );
    }
}
