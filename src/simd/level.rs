//! Which instruction set the kernels use, decided once for the process.

use std::sync::OnceLock;

/// Names a level to use in place of a better one.
const OVERRIDE_VARIABLE: &str = "COMPOSIMPLEX_SIMD";

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

/// An instruction set, with the token that proves this CPU has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    /// Every 64-bit ARM CPU has NEON, so nothing lower is built for it.
    #[cfg(not(target_arch = "aarch64"))]
    Baseline(Baseline),
}

impl Level {
    pub fn active() -> Self {
        static ACTIVE: OnceLock<Level> = OnceLock::new();
        *ACTIVE.get_or_init(|| {
            let wanted = std::env::var(OVERRIDE_VARIABLE).unwrap_or_default();
            Self::available()
                .find(|level| level.name().to_bytes().eq_ignore_ascii_case(wanted.as_bytes()))
                .or_else(|| Self::available().next())
                .expect("the lowest level is always available")
        })
    }

    /// The levels this CPU runs, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let detected = fearless_simd::Level::new();
        [
            #[cfg(target_arch = "x86_64")]
            detected.as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            detected.as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            detected.as_sse2().map(Self::Baseline),
            #[cfg(target_arch = "aarch64")]
            detected.as_neon().map(Self::Neon),
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            Some(Self::Baseline(Baseline::new())),
        ]
        .into_iter()
        .flatten()
    }

    pub fn name(self) -> &'static std::ffi::CStr {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => c"avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => c"avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => c"neon",
            #[cfg(not(target_arch = "aarch64"))]
            Self::Baseline(_) => c"baseline",
        }
    }
}

/// The instruction set in use: `"avx512"`, `"avx2"`, `"neon"` or `"baseline"`.
///
/// It is the best that the CPU has, unless the environment variable `COMPOSIMPLEX_SIMD` names
/// another that the CPU has. The variable is read once.
pub fn simd_level() -> &'static str {
    Level::active().name().to_str().expect("level names are ASCII")
}

/// Evaluates `$body` with `$simd` bound to the token of `$level`.
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $body,
            #[cfg(not(target_arch = "aarch64"))]
            $crate::simd::Level::Baseline($simd) => $body,
        }
    };
}
pub(crate) use dispatch;

/// Runs `kernel` inline, except at the baseline level, where all its callers share one copy. That level needs four
/// registers for a vector, so its code is the longest, and a call costs it little.
#[inline(always)]
pub(crate) fn shared_at_baseline<S: fearless_simd::Simd, R>(
    simd: S,
    kernel: impl FnOnce() -> R,
) -> R {
    #[inline(never)]
    fn call<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }
    if has_fused_multiply_add(simd) { kernel() } else { call(kernel) }
}

/// Whether a multiply-add is one instruction.
#[inline(always)]
pub(crate) fn has_fused_multiply_add<S: fearless_simd::Simd>(simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return simd.level().as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return !simd.level().is_fallback();
}
