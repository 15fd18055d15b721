//! The shaders, checked without a device.

use std::collections::BTreeMap;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, StorageAccess, TypeInner};

use super::buffers::BINDINGS;
use super::device::{Device, required_limits, watching};
use super::job::{Excerpt, Job};
use super::layout::*;
use crate::row::BLOCK;

/// Validated with no optional capability.
fn module() -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(SOURCE)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE))))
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

    let entry_points =
        ["score_tiles", "excerpt_tiles", "sweep_tiles", "advance_rows", "solve_small"];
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
    let strides = [
        size_of::<Problem>(),
        4,
        4,
        size_of::<Control>(),
        STATE_BYTES,
        PARTIAL_BYTES,
        4,
        size_of::<Summary>(),
    ];
    assert_eq!(
        BTreeMap::from_iter(found),
        BTreeMap::from_iter((0..).zip(BINDINGS.into_iter().zip(strides)))
    );
}

#[test]
fn the_shaders_fit_the_limits_asked_for_and_those_fit_the_defaults_of_webgpu() {
    let ((module, info), limits) = (module(), required_limits());
    assert!(limits.check_limits(&wgpu::Limits::defaults()));
    for (index, entry_point) in module.entry_points.iter().enumerate() {
        let workgroup_bytes: u32 = (module.global_variables.iter())
            .filter(|&(handle, _)| !info.get_entry_point(index)[handle].is_empty())
            .filter(|(_, variable)| variable.space == AddressSpace::WorkGroup)
            .map(|(_, variable)| {
                module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)
            })
            .sum();
        assert!(workgroup_bytes > 0, "{}", entry_point.name);
        assert!(workgroup_bytes <= limits.max_compute_workgroup_storage_size, "{workgroup_bytes}");
        assert!(
            entry_point.workgroup_size.iter().product::<u32>()
                == limits.max_compute_invocations_per_workgroup
        );
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_refused_allocation_is_a_failure() {
    let gpu = Device::open(false).unwrap();
    let (size, usage) = (1 << 50, wgpu::BufferUsages::STORAGE);
    let huge = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    assert!(watching(&gpu.device, || Ok(gpu.device.create_buffer(&huge))).is_err());
}

#[test]
#[ignore = "needs an adapter"]
fn a_driver_that_computes_something_else_is_refused() {
    for (sound, damaged, trial) in [
        // What a compiler may make of the compensated sum, if it can reorder additions.
        (
            "clamp(state.coarse + carry, LOWEST, -LOWEST), clamp(remainder - carry, -1.0, 1.0)",
            "state.coarse + by, 0.0",
            "tiny steps",
        ),
        ("partials[problem.first_tile + tile]", "partials[problem.first_tile]", "large row"),
        (
            "exp(min(ln_q, 1.0))",
            "exp(min(ln_q, 1.0)) * (1.0 + 5e-4 * f32(lane / 64u))",
            "large row",
        ),
    ] {
        let refusal = Device::open_damaged(sound, damaged).err().expect(damaged);
        assert!(
            refusal.contains("does not give the CPU's answer") && refusal.contains(trial),
            "{refusal}"
        );
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_draw_brings_back_a_few_blocks_unless_it_is_on_the_edge_of_one() {
    let device = Device::open(false).unwrap();
    let solve = |excerpt| {
        let mut jobs = [Job { excerpt, ..Job::probe(20 * BLOCK, 2) }];
        let submissions = device.solve(&mut jobs, 1).unwrap();
        let [job] = jobs;
        assert_eq!(job.iterations, Some(2));
        (job, submissions)
    };
    let (whole, _) = solve(None);
    let masses = Vec::from_iter(whole.digest.block_masses.iter().copied().map(f64::from));
    let edge = masses[..10].iter().sum::<f64>() / masses.iter().sum::<f64>();
    let draw_at = |point| {
        let (job, submissions) = solve(Some(Excerpt { point: Some(point), best: 2 }));
        assert!(job.digest.can_draw_at(point));
        for (&block, scores) in job.digest.held_blocks.iter().zip(job.ln_q.chunks(BLOCK)) {
            assert_eq!(scores, &whole.ln_q[block as usize * BLOCK..][..BLOCK]);
        }
        (job.ln_q.len() / BLOCK, submissions)
    };
    assert_eq!(draw_at(edge + 0.01), (3, 1));
    // To the shaders these are one point.
    let mut close_calls = [edge - 1e-12, edge + 1e-12].map(draw_at);
    close_calls.sort();
    assert_eq!(close_calls, [(3, 1), (20, 2)]);
}
