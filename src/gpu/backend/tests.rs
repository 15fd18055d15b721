//! The device's own checks and limits. `make test-gpu` runs those that need an adapter.

use super::device::{Device, required_limits, watching};
use super::job::{Failure, Job};
use super::run;
use crate::config::Config;
use crate::gpu::layout::WGSL;
use crate::gpu::{GpuOffsets, GpuOptions, Plan, StepWriter};
use crate::pipeline::{Recipe, Task};
use crate::row::{Logits, Values};

impl Device {
    /// Opens a device as if its driver had compiled one piece of the shaders as another.
    pub fn open_damaged(sound: &str, damaged: &str) -> Result<Self, Failure> {
        assert!(WGSL.contains(sound), "{sound}");
        Self::open_unchecked(false, &WGSL.replace(sound, damaged))?.tried()
    }
}

#[test]
fn the_limits_asked_for_fit_the_defaults_of_webgpu() {
    assert!(required_limits().check_limits(&wgpu::Limits::defaults()));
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
    for (sound, damaged, row) in [
        // What a compiler may make of the compensated sum, if it can reorder additions.
        (
            "clamp(state.coarse + carry, LOWEST, -LOWEST), clamp(remainder - carry, -1.0, 1.0)",
            "state.coarse + by, 0.0",
            "tiny steps",
        ),
        (
            "atomicAdd(&tallies[histogram_at(passes) + word]",
            "atomicStore(&tallies[histogram_at(passes) + word]",
            "wide row",
        ),
        ("- upper) * cell.fraction", "- upper) * 0.0", "grid"),
    ] {
        let refusal = Device::open_damaged(sound, damaged).err().expect(damaged);
        assert!(
            refusal.contains("does not give the CPU's answer") && refusal.contains(row),
            "{refusal}"
        );
    }
}

#[test]
#[ignore = "needs an adapter"]
fn small_rows_count_against_the_watchdog_too() {
    let device = Device::open(false).unwrap();
    // The tolerance stops every row at once, so the later dispatches only have to be recorded.
    let config = "{regularizers: [kl, js], optimizer: {steps: 2560, tol: 1e9}}";
    let recipe = Recipe::new(Config::parse(config).unwrap(), &[]).unwrap();
    let submissions = |rows: usize| {
        let plan = Plan::new([&recipe].into_iter(), GpuOptions::new(rows, 2)).unwrap();
        assert_eq!(device.most_rows(&plan), 1024);
        let mut parameters = vec![0; plan.buffers().next().unwrap().size];
        let mut writer = StepWriter::new(&plan, rows, &mut parameters).unwrap();
        for _ in 0..rows {
            writer.push(&mut Task::new(&recipe, Logits::new::<f32>(&[])), false).unwrap();
        }
        writer.finish(GpuOffsets::default(), 0).unwrap();
        let inputs = vec![(Values::F32(&[0.0, 1.0]), None, false); rows];
        let solved = device
            .run(&Job { plan: &plan, parameters: &parameters, rows: inputs, threads: 1 })
            .unwrap();
        // Asked for no draw, the device gives the mode.
        assert_eq!(solved.row(rows - 1).0.token(), Ok(1));
        run::submissions(&plan, rows).len()
    };
    assert_eq!([submissions(8), submissions(256)], [1, 3]);
}
