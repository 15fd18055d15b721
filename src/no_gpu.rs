//! What stands in for the GPU backend in a build without the `gpu` feature.

use std::ffi::CStr;

use crate::error::Fault;
use crate::{Backend, Outcome, Request, pipeline, pool};

pub(crate) fn adapter() -> Result<&'static CStr, Fault> {
    Err(Fault::Gpu("this library was built without the gpu feature".into()))
}

pub(crate) fn require() -> Result<(), Fault> {
    adapter().map(drop)
}

pub(crate) fn solve_rows<'a, T: Send>(
    backend: Backend,
    threads: usize,
    rows: impl ExactSizeIterator<Item = (Request<'a>, T)> + Send,
    finish: impl Fn(T, Result<Outcome, Fault>) + Sync,
) {
    let available = if backend == Backend::Gpu { require() } else { Ok(()) };
    pool::for_each(threads, rows, |(mut request, tag)| {
        finish(tag, available.clone().and_then(|()| pipeline::run(&mut request)));
    });
}
