//! Guards code that cannot report running out of memory, such as the parsers of other crates.

#![allow(unexpected_cfgs, reason = "`make fuzz` sets `fuzzing`")]

use crate::error::Fault;

/// Fails unless `bytes` could be allocated just now. Another thread may still take them first.
pub(crate) fn require(bytes: usize) -> Result<(), Fault> {
    // The address sanitizer would mark every byte of the trial, which takes longer than the parse.
    if cfg!(fuzzing) {
        return Ok(());
    }
    let mut trial = Vec::<u8>::new();
    trial.try_reserve_exact(bytes)?;
    // An allocation that is never used may be optimised away.
    std::hint::black_box(&trial);
    Ok(())
}

/// A config error with a short message.
pub(crate) fn config_fault(message: std::fmt::Arguments<'_>) -> Fault {
    require(1 << 10).map_or_else(|fault| fault, |()| Fault::Config(message.to_string()))
}
