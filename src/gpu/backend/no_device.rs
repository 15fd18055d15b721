//! The device of a build without the `gpu` feature, which never opens.

use std::convert::Infallible;
use std::ffi::CStr;

use super::super::plan::Plan;
use super::super::result::GpuResult;
use super::job::{Failure, Job};

pub(crate) struct Device {
    pub name: &'static CStr,
    pub is_hardware: bool,
    never: Infallible,
}

pub(crate) enum Solved {}

impl Device {
    pub fn open(_hardware_only: bool) -> Result<Self, Failure> {
        Err("this library was built without the gpu feature".into())
    }

    pub fn most_rows(&self, _: &Plan) -> usize {
        match self.never {}
    }

    pub fn run(&self, _: &Job<'_>) -> Result<Solved, Failure> {
        match self.never {}
    }
}

impl Solved {
    pub fn row(&self, _: usize) -> (GpuResult, &[f32]) {
        match *self {}
    }
}
