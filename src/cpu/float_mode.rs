//! The thread's floating-point control register, set for a scope and then put back.

/// Restores the previous mode, with its exception flags, when dropped.
#[must_use]
pub struct FloatMode(register::Value);

impl FloatMode {
    /// Round to nearest, no traps, denormals kept: what Rust assumes and a caller may have changed.
    pub fn ieee() -> Self {
        Self(register::replace(register::IEEE))
    }

    /// The same with denormals flushed to zero. Diffusion breeds them in dark areas, and on many
    /// x86 chips each costs a hundred cycles.
    pub fn flush_denormals() -> Self {
        Self(register::replace(register::FLUSH))
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        register::replace(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    pub type Value = u32;
    pub const IEEE: Value = 0x1f80;
    pub const FLUSH: Value = IEEE | 0x8040;

    pub fn replace(new: Value) -> Value {
        let mut old = 0;
        // SAFETY: both pointers are to live locals, and `new` is a constant above or was read from
        // MXCSR. No memory access depends on how a float rounds.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        old
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    pub type Value = u64;
    pub const IEEE: Value = 0;
    pub const FLUSH: Value = 1 << 24;

    pub fn replace(new: Value) -> Value {
        let old;
        // SAFETY: `new` is a constant above or was read from FPCR. No memory access depends on how
        // a float rounds.
        unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new) };
        old
    }
}
