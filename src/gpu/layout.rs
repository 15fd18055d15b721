//! The shaders' source, and the Rust side of what they share with the host.

#![allow(dead_code, reason = "only the shaders use some of these")]

use bytemuck::{Pod, Zeroable};

use crate::objective::CURVES;

/// The shaders' source, with a NUL at its end, for C callers.
const WGSL_AND_NUL: &str = concat!(include_str!(concat!(env!("OUT_DIR"), "/shaders.wgsl")), "\0");
pub(super) const WGSL: &str = WGSL_AND_NUL.split_at(WGSL_AND_NUL.len() - 1).0;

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
            pub(super) struct $name {
                $($(#[$note])* pub $field: $type,)*
            }
        )*
    };
}

include!("shared.rs");

const _: () = assert!(
    TILE == WORKGROUP * GROUP && ENTRIES == LIST + NODES && HISTOGRAM_WORDS == 3 * 2 * BINS
);

/// The bytes in a word. The shaders address every buffer in words.
pub(super) const WORD: usize = size_of::<u32>();
