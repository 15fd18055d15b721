//! The shaders' source, and the Rust side of what they share with the host.

#![cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "only a device reads most of this"))]

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::objective::CURVES;
use crate::row::BLOCK;

pub(super) const SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/shaders.wgsl"));

const CURVE_COUNT: usize = CURVES.len();

const _: () = {
    let files: [&str; CURVE_COUNT] = include!(concat!(env!("OUT_DIR"), "/shader_curves.rs"));
    let mut index = 0;
    while index < CURVE_COUNT {
        let agree = files[index].as_bytes().eq_ignore_ascii_case(CURVES[index].0.as_bytes());
        assert!(agree, "each curve needs its file in shaders/curves, and the table their order");
        index += 1;
    }
};

macro_rules! shared {
    (
        $($(#[$doc:meta])* const $constant:ident = $value:literal;)*
        ---
        $($(#[$about:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $type:tt,)* })*
    ) => {
        $($(#[$doc])* pub(super) const $constant: u32 = $value;)*
        $(
            $(#[$about])*
            #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
            #[repr(C)]
            pub(crate) struct $name {
                $($(#[$note])* pub(super) $field: $type,)*
            }
        )*
    };
}

include!("shared.rs");

const _: () = assert!(TILE == BLOCKS_PER_TILE * BLOCK as u32);

pub(super) const STATE_BYTES: usize = STATE_FLOATS as usize * size_of::<f32>();
pub(super) const PARTIAL_BYTES: usize = size_of::<[f32; 8]>();

impl Problem {
    /// The most sweeps that the row can take.
    pub(super) fn sweeps(&self) -> u32 {
        if self.solver == EXACT { SETUP_SWEEPS + MAX_LEVELS + 1 } else { self.steps }
    }

    pub(super) fn tiles(&self) -> u32 {
        if self.count > SMALL_ROW { self.count.div_ceil(TILE) } else { 0 }
    }

    /// Its part of the logits and of the scores.
    pub(super) fn tokens(&self) -> Range<usize> {
        self.start as usize..(self.start + self.count) as usize
    }

    /// A large row's part of the summaries.
    pub(super) fn blocks(&self) -> Range<usize> {
        let first = (self.first_tile * BLOCKS_PER_TILE) as usize;
        first..first + (self.count as usize).div_ceil(BLOCK)
    }
}
