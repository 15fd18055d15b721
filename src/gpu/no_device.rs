//! The device of a build without the `gpu` feature, which never opens.

use std::convert::Infallible;
use std::ffi::CStr;

use super::job::{Failure, Job};

pub(crate) struct Device {
    pub name: &'static CStr,
    pub is_hardware: bool,
    never: Infallible,
}

pub(crate) enum Started {}

impl Device {
    pub fn open(_hardware_only: bool) -> Result<Self, Failure> {
        Err("this library was built without the gpu feature".into())
    }

    pub fn solve(&self, _: &mut [Job], _threads: usize) -> Result<usize, Failure> {
        match self.never {}
    }

    pub fn start(&self, _: &[Job], _threads: usize) -> Result<Started, Failure> {
        match self.never {}
    }

    pub fn finish(&self, _: Started, _: &mut [Job], _threads: usize) -> Result<usize, Failure> {
        match self.never {}
    }
}
