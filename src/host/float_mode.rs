//! The floating-point mode. A host may flush subnormal numbers to zero, round another way or trap on
//! overflow. Rust assumes none of that, and a draw must not depend on it.

/// Puts this thread in the default floating-point mode, and back in the host's when it is dropped.
pub(crate) struct DefaultFloatMode(Option<register::Bits>);

impl DefaultFloatMode {
    #[inline]
    pub fn enter() -> Self {
        // Writing the register is slow, and few hosts need it.
        let host = Some(register::read()).filter(|bits| bits & register::MODE != register::DEFAULT);
        if host.is_some() {
            register::write(register::DEFAULT);
        }
        Self(host)
    }
}

impl Drop for DefaultFloatMode {
    #[inline]
    fn drop(&mut self) {
        if let Some(host) = self.0 {
            register::write(host);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) type Bits = u32;
    /// All of MXCSR but the flags that record exceptions.
    pub(super) const MODE: Bits = !0x3f;
    pub(super) const DEFAULT: Bits = 0x1f80;

    #[inline]
    pub(super) fn read() -> Bits {
        let mut bits = 0;
        // SAFETY: it stores four bytes in a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    pub(super) fn write(bits: Bits) {
        // SAFETY: the bits are the mode that Rust expects, or the host's own as its call returns.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Bits = u64;
    pub(super) const MODE: Bits = !0;
    pub(super) const DEFAULT: Bits = 0;

    #[inline]
    pub(super) fn read() -> Bits {
        let bits;
        // SAFETY: any program may read FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    pub(super) fn write(bits: Bits) {
        // SAFETY: the bits are the mode that Rust expects, or the host's own as its call returns.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// Elsewhere the host's mode is left as it is.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Bits = u32;
    pub(super) const MODE: Bits = !0;
    pub(super) const DEFAULT: Bits = 0;

    pub(super) fn read() -> Bits {
        DEFAULT
    }

    pub(super) fn write(_: Bits) {}
}
