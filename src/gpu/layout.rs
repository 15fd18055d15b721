//! The shaders' source, and the Rust side of `shaders/layout.wgsl`. A test holds the two equal.

use bytemuck::{Pod, Zeroable};

pub(super) const SOURCE: &str = concat!(
    include_str!("../../shaders/layout.wgsl"),
    include_str!("../../shaders/gradient.wgsl"),
    include_str!("../../shaders/mirror.wgsl"),
    include_str!("../../shaders/exact_token.wgsl"),
    include_str!("../../shaders/exact.wgsl"),
    include_str!("../../shaders/sweep.wgsl"),
    include_str!("../../shaders/small.wgsl"),
    include_str!("../../shaders/large.wgsl"),
);

pub(super) const SMALL_ROW: u32 = 768;
pub(super) const TILE: u32 = 2048;
pub(super) const SWEEPS_PER_DISPATCH: u32 = 256;
pub(super) const SETUP_SWEEPS: u32 = 2;
pub(super) const MAX_LEVELS: u32 = 48;

pub(super) const MIRROR_ASCENT: u32 = 0;
pub(super) const EXACT: u32 = 1;
pub(super) const RUNNING: u32 = 0;
pub(super) const SOLVED: u32 = 1;

pub(super) const STATE_BYTES: usize = 12;
pub(super) const PARTIAL_BYTES: usize = 16;

/// Declares a struct that the shaders share, and lists its fields for the layout test.
macro_rules! shared_struct {
    ($name:ident { $($field:ident: $type:ty,)* }) => {
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub(super) struct $name {
            $(pub $field: $type,)*
        }

        #[cfg(test)]
        impl $name {
            /// Each field's name, type and offset.
            pub const FIELDS: &[(&str, &str, usize)] =
                &[$((stringify!($field), stringify!($type), std::mem::offset_of!($name, $field)),)*];
        }
    };
}

shared_struct!(Problem {
    solver: u32,
    start: u32,
    count: u32,
    first_tile: u32,
    steps: u32,
    tolerance: f32,
    max_logit: f32,
    base_gain: f32,
    base_ln_total: f32,
    tilt: f32,
    log_gain: f32,
    js_gain: f32,
    quadratic_gain: f32,
    coverage_draws: f32,
    best_height: f32,
    best_last_logit: f32,
    best_last_position: u32,
    reference_height: f32,
    gap_draws: f32,
    gap_nearest: f32,
    gap_decay: f32,
    gap_height: f32,
});

shared_struct!(Control {
    status: u32,
    sweeps: u32,
    iterations: u32,
    shift: f32,
    level: f32,
    previous_level: f32,
    low: f32,
    high: f32,
    older_error: f32,
    last_error: f32,
    sloping_leaders: f32,
    first_leader: u32,
    left_over: f32,
});

impl Problem {
    /// The most sweeps that the row can take.
    pub fn sweeps(&self) -> u32 {
        if self.solver == EXACT { SETUP_SWEEPS + MAX_LEVELS } else { self.steps }
    }

    pub fn tiles(&self) -> u32 {
        if self.count > SMALL_ROW { self.count.div_ceil(TILE) } else { 0 }
    }
}
