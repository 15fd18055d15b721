//! GPU plans: the whole step as data, for a host to record in its own commands.

use std::ffi::{c_char, c_void};

use super::decoder::csx_decoder;
use super::input::{CSX_BF16, CSX_F16, CSX_F32};
use super::memory::{
    create, destroy, exclusive, growable, shared, slice, slice_mut, write_growable,
};
use super::sampler::csx_sampler;
use super::settings::{PerRow, csx_settings, handles};
use super::status::{csx_error, csx_status, guard};
use crate::api::{GpuPlan, GpuRow};
use crate::error::{Error, Fault};
use crate::gpu::{BufferRole, Dtype, GpuOffsets, GpuOptions, GpuResult, ShaderLanguage};
use crate::row::Logits;

/// For csx_gpu_shader: WGSL text, for WebGPU. Every build has it.
pub const CSX_GPU_WGSL: i32 = 1;
/// For csx_gpu_shader: SPIR-V words, for Vulkan.
pub const CSX_GPU_SPIRV: i32 = 2;
/// For csx_gpu_shader: Metal Shading Language text. Compile it with fast math off.
pub const CSX_GPU_MSL: i32 = 3;

/// In `csx_gpu_options.flags`: every row has a grammar mask on the device.
pub const CSX_GPU_MASKS: u32 = 1;
/// In `csx_gpu_options.flags`: fill in `csx_gpu_result.raw_log_prob`.
pub const CSX_GPU_RAW_LOG_PROB: u32 = 2;
/// In `csx_gpu_options.flags`: overwrite each row that is solved with ln q. That takes one more dispatch.
pub const CSX_GPU_OVERWRITE: u32 = 4;
/// In `csx_gpu_options.flags`: stop at each row's best tokens, for the CPU to finish. Each row's result
/// is then a csx_gpu_candidates. It excludes CSX_GPU_RAW_LOG_PROB and CSX_GPU_OVERWRITE.
pub const CSX_GPU_CANDIDATES: u32 = 8;

/// For `csx_gpu_buffer.role`: what csx_gpu_plan_write_step wrote.
pub const CSX_GPU_BUFFER_PARAMETERS: i32 = 1;
/// For `csx_gpu_buffer.role`: your logits.
pub const CSX_GPU_BUFFER_LOGITS: i32 = 2;
/// For `csx_gpu_buffer.role`: your grammar masks. Without CSX_GPU_MASKS it is bound, and never read.
pub const CSX_GPU_BUFFER_MASKS: i32 = 3;
/// For `csx_gpu_buffer.role`: each row's result, `csx_gpu_description.result_size` bytes apart.
pub const CSX_GPU_BUFFER_RESULTS: i32 = 4;
/// For `csx_gpu_buffer.role`: working memory. It may start with any contents, and keeps nothing from
/// step to step.
pub const CSX_GPU_BUFFER_SCRATCH: i32 = 5;

/// The buffers and dispatches that take a batch from logits to tokens on a device of yours. It is
/// immutable; share it between threads.
pub struct csx_gpu_plan {
    plan: GpuPlan,
    buffers: Vec<csx_gpu_buffer>,
    dispatches: Vec<csx_gpu_dispatch>,
}

/// The batches that a plan is for. Growable.
#[repr(C)]
pub struct csx_gpu_options {
    /// sizeof(csx_gpu_options).
    pub struct_size: usize,
    /// The most rows in a step: 1 to 65,535.
    pub rows: usize,
    /// The true vocabulary: 1 to 2^22.
    pub vocab: usize,
    /// The entries in a row, up to 2^23; 0 is `vocab`. Those from `vocab` on are padding: never read, and given
    /// no mass.
    pub width: usize,
    /// The entries from the start of one row to the start of the next; 0 is `width`.
    pub stride: usize,
    /// The words from one row's mask to the next; 0 is (vocab + 31) / 32.
    pub mask_stride: usize,
    /// The most tokens in a row's history; 0 is any number. It only makes the parameters' buffer smaller.
    pub history: usize,
    /// With CSX_GPU_CANDIDATES, list at least this many, up to 512; 0 is as many as the decoders need.
    pub candidates: usize,
    /// CSX_F32, CSX_F16 or CSX_BF16.
    pub dtype: i32,
    /// CSX_GPU_MASKS, _RAW_LOG_PROB, _OVERWRITE and _CANDIDATES, or-ed together.
    pub flags: u32,
}

/// A storage buffer that every dispatch binds, in group (or set) 0.
#[repr(C)]
pub struct csx_gpu_buffer {
    /// Its least size in bytes, for the most rows and offsets of 0. It is a multiple of 4, and never 0.
    pub size: usize,
    /// For an input of the plan that csx_gpu_plan_new_trial makes, `size` bytes to put in it. Otherwise NULL.
    pub contents: *const c_void,
    /// Its binding number, which is also its index in Metal.
    pub binding: u32,
    /// A CSX_GPU_BUFFER_ constant.
    pub role: i32,
    /// 1 if the shaders declare it read-only, and 0 if read-write.
    pub is_read_only: u32,
    /// Always 0.
    pub reserved: u32,
}

/// One dispatch, of (`groups`, the step's rows, 1) workgroups. Rows past the step's do nothing, so commands
/// that were recorded for the most rows serve any step. Each dispatch must see the writes of the one before.
#[repr(C)]
pub struct csx_gpu_dispatch {
    /// The same name in every language. The string is static.
    pub entry_point: *const c_char,
    /// The workgroups for each row.
    pub groups: u32,
    /// A workgroup is (`workgroup_size`, 1, 1) invocations.
    pub workgroup_size: u32,
}

/// What a host records. Set `struct_size`, and the library fills in the rest. The arrays live as long as
/// the plan. Growable.
#[repr(C)]
pub struct csx_gpu_description {
    /// sizeof(csx_gpu_description).
    pub struct_size: usize,
    /// The same bindings for every plan, so that one pipeline layout serves all.
    pub buffers: *const csx_gpu_buffer,
    /// How many buffers there are.
    pub buffer_count: usize,
    /// In order. An entry point may come more than once.
    pub dispatches: *const csx_gpu_dispatch,
    /// How many dispatches there are.
    pub dispatch_count: usize,
    /// The most rows in a step.
    pub rows: usize,
    /// The bytes from one row's result to the next.
    pub result_size: usize,
    /// How many candidates each row lists, or 0 without CSX_GPU_CANDIDATES.
    pub candidates: usize,
}

/// One step's rows. Growable.
#[repr(C)]
pub struct csx_gpu_step {
    /// sizeof(csx_gpu_step).
    pub struct_size: usize,
    /// The number of rows, at most the plan's.
    pub rows: usize,
    /// Each row's decoder, seed, step and history, or its sampler, as for csx_batch_run. Leave out
    /// `advancing_samplers` and `given_tokens`. `backend` and `threads` are not read.
    pub settings: *const csx_settings,
    /// The entries from the start of the logits' binding to the first row. The last row ends within 2^30.
    pub logits_offset: usize,
    /// The words from the start of the masks' binding to the first mask. The last mask ends within 2^30.
    pub mask_offset: usize,
}

/// One row's result, as the device writes it.
#[repr(C)]
pub struct csx_gpu_result {
    /// CSX_OK, CSX_INVALID_LOGITS, CSX_EMPTY_SUPPORT or CSX_HANDED_BACK. Unless it is CSX_OK, the row's
    /// logits are as they were.
    pub status: csx_status,
    /// The chosen token, or -1.
    pub token: i32,
    /// Its log-probability under q.
    pub log_prob: f32,
    /// With CSX_GPU_RAW_LOG_PROB, its log-probability under the raw model; otherwise 0.
    pub raw_log_prob: f32,
    /// How many tokens the support rules kept. For a greedy decoder it may be fewer.
    pub support_size: u32,
    /// Steps of mirror ascent, or rounds of the exact solver's search; otherwise 0.
    pub iterations: u32,
    /// For csx_sampler_accept_gpu: how far through the token's share the draw fell.
    pub fraction: f32,
    /// For csx_sampler_accept_gpu: which seed and step this answers.
    pub stamp: u32,
}

/// The start of one row's result under CSX_GPU_CANDIDATES. Two arrays of `csx_gpu_description.candidates`
/// entries follow it: int32_t token ids, ascending, and then their logits as float, as you gave them. Unused
/// entries have the id `vocab`, which is padding, so both arrays can go to `csx_input` as they are.
#[repr(C)]
#[expect(dead_code, reason = "a device writes it, and the caller reads it")]
pub struct csx_gpu_candidates {
    /// CSX_OK, CSX_INVALID_LOGITS or CSX_EMPTY_SUPPORT. The CPU fails such a list in the same way.
    pub status: csx_status,
    /// How many entries are in use.
    pub count: u32,
    /// ln of the sum of exp over the whole row, as you gave it. A token's log-probability under the raw
    /// model is its logit less this.
    pub raw_log_total: f32,
    /// The same after the mask, the bias, the penalties and the bans. It is not `csx_totals.log_total`, which
    /// comes before those, and has a temperature.
    pub log_total: f32,
}

/// Sets `*code` to the one shader module that has every plan's entry points, and `*size` to its bytes.
/// It is static. Text is followed by a NUL that `*size` does not count, and SPIR-V is aligned for uint32_t.
///
/// A build without the `native-shaders` feature has only WGSL, and returns CSX_BACKEND_UNAVAILABLE for
/// the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_shader(
    language: i32,
    code: *mut *const c_void,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let (code, size) = unsafe { (exclusive("code", code)?, exclusive("size", size)?) };
        let bytes = GpuPlan::shader(match language {
            CSX_GPU_WGSL => ShaderLanguage::Wgsl,
            CSX_GPU_SPIRV => ShaderLanguage::SpirV,
            CSX_GPU_MSL => ShaderLanguage::Msl,
            _ => {
                return Err(Fault::Argument("language must be CSX_GPU_WGSL, _SPIRV or _MSL").into());
            }
        })?;
        (*code, *size) = (bytes.as_ptr().cast(), bytes.len());
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Makes a plan that serves `count` decoders, and any other that needs no more than they do. It opens no
/// device. A decoder that it cannot serve is CSX_INVALID_CONFIG, and the message names the setting. On
/// failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_plan_new(
    decoders: *const *const csx_decoder,
    count: usize,
    options: *const csx_gpu_options,
    out: *mut *mut csx_gpu_plan,
    error: *mut csx_error,
) -> csx_status {
    let make = || {
        // SAFETY: the header's contract; `csx_gpu_options` is integers.
        let (decoders, options) =
            unsafe { (handles("decoders", decoders, count)?, growable("options", options)?) };
        let decoders = decoders.iter().map(|decoder| &decoder.0);
        Ok(csx_gpu_plan::new(GpuPlan::new(decoders, options.checked()?)?))
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, || create(out, make)) }
}

/// Makes the trial: a plan whose buffers come with their contents. Run it once for all its rows, and give
/// what it leaves to csx_gpu_trial_check before you trust a driver. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_plan_new_trial(
    out: *mut *mut csx_gpu_plan,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || create(out, || Ok(csx_gpu_plan::new(GpuPlan::trial()?)))) }
}

/// Compares the trial's logits and results buffers, after it has run, with the CPU's answers. If they
/// differ, it returns CSX_BACKEND_UNAVAILABLE and names the problem. Sizes are in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_trial_check(
    logits: *const c_void,
    logits_size: usize,
    results: *const c_void,
    results_size: usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe {
        guard(error, || {
            let logits = slice("logits", logits.cast(), logits_size)?;
            GpuPlan::check_trial(logits, slice("results", results.cast(), results_size)?)
        })
    }
}

/// Frees a plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_plan_free(plan: *mut csx_gpu_plan) {
    // SAFETY: the header's contract.
    unsafe { destroy(plan) }
}

/// Lists the plan's buffers and dispatches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_plan_describe(
    plan: *const csx_gpu_plan,
    description: *mut csx_gpu_description,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let csx_gpu_plan { plan, buffers, dispatches } = unsafe { shared("plan", plan) }?;
        let filled = csx_gpu_description {
            struct_size: 0,
            buffers: buffers.as_ptr(),
            buffer_count: buffers.len(),
            dispatches: dispatches.as_ptr(),
            dispatch_count: dispatches.len(),
            rows: plan.rows(),
            result_size: plan.result_size(),
            candidates: plan.candidates(),
        };
        // SAFETY: the header's contract; the struct is sizes and pointers, with no padding.
        Ok(unsafe { write_growable("description", description, &filled) }?)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Writes one step's parameters to `buffer`, which may be mapped device memory, and sets `*size` to the
/// bytes to upload. The size of the plan's CSX_GPU_BUFFER_PARAMETERS is enough for its decoders.
///
/// A row that cannot be written fails the call, and the message names it. What `buffer` then holds must
/// not be run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_plan_write_step(
    plan: *const csx_gpu_plan,
    step: *const csx_gpu_step,
    buffer: *mut c_void,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer. `csx_gpu_step` and `csx_settings` are integers and
    // pointers, and each row is asked for once.
    let call = || unsafe {
        let (plan, step) = (&shared("plan", plan)?.plan, growable("step", step)?);
        let settings = growable("step.settings", step.settings)?;
        if !settings.advancing_samplers.is_null() || !settings.given_tokens.is_null() {
            return Err(Error::from(Fault::Argument(
                "a GPU step takes no advancing_samplers or given_tokens: use samplers, and then csx_sampler_accept_gpu",
            )));
        }
        let (out, size) = (slice_mut("buffer", buffer.cast(), capacity)?, exclusive("size", size)?);
        let offsets = GpuOffsets { logits: step.logits_offset, masks: step.mask_offset };
        // The settings are checked row by row, and with one shared decoder no array bounds the rows.
        if step.rows > plan.rows() {
            return Err(Fault::Argument("step.rows is more than the plan's rows").into());
        } else if step.rows == 0 {
            *size = plan.write_step([], offsets, out)?;
            return Ok(());
        }
        let per_row = PerRow::new(&settings, step.rows, &|_| plan.candidates() == 0)?;
        let rows = (0..step.rows).map(|row| GpuRow(per_row.request(row, Logits::new::<f32>(&[]))));
        *size = plan.write_step(rows, offsets, out)?;
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Accepts the token that a device chose for this sampler's step, as csx_sampler_next would have. A row
/// that failed returns its status, and a result for another seed or step is CSX_INVALID_ARGUMENT. Neither
/// changes the sampler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_accept_gpu(
    sampler: *mut csx_sampler,
    result: *const csx_gpu_result,
    error: *mut csx_error,
) -> csx_status {
    const _: () = assert!(size_of::<csx_gpu_result>() == size_of::<GpuResult>());
    let call = || {
        // SAFETY: the header's contract. The two result structs have the same fields, and any bits are valid.
        let (sampler, result) = unsafe {
            (exclusive("sampler", sampler)?, shared("result", result.cast::<GpuResult>())?)
        };
        sampler.sampler.accept_gpu(result).map(drop)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

impl csx_gpu_options {
    fn checked(&self) -> Result<GpuOptions, Fault> {
        let has = |flag: u32| self.flags & flag != 0;
        if self.flags >= 2 * CSX_GPU_CANDIDATES {
            return Err(Fault::Argument("options.flags has a flag that this version lacks"));
        } else if self.candidates > 0 && !has(CSX_GPU_CANDIDATES) {
            return Err(Fault::Argument("options.candidates needs CSX_GPU_CANDIDATES"));
        }
        let given = |size: usize| Some(size).filter(|&size| size > 0);
        Ok(GpuOptions {
            dtype: match self.dtype {
                CSX_F32 => Dtype::F32,
                CSX_F16 => Dtype::F16,
                CSX_BF16 => Dtype::Bf16,
                _ => {
                    return Err(Fault::Argument(
                        "options.dtype must be CSX_F32, CSX_F16 or CSX_BF16",
                    ));
                }
            },
            width: given(self.width),
            stride: given(self.stride),
            masks: has(CSX_GPU_MASKS),
            mask_stride: given(self.mask_stride),
            history: given(self.history),
            raw_log_prob: has(CSX_GPU_RAW_LOG_PROB),
            overwrite: has(CSX_GPU_OVERWRITE),
            candidates: has(CSX_GPU_CANDIDATES).then_some(self.candidates),
            ..GpuOptions::new(self.rows, self.vocab)
        })
    }
}

impl csx_gpu_plan {
    /// The contents that its buffers point to are on the heap, so moving `plan` does not move them.
    fn new(plan: GpuPlan) -> Self {
        let buffers = plan.buffers().map(|buffer| csx_gpu_buffer {
            size: buffer.size,
            contents: buffer.contents.map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast()),
            binding: buffer.binding,
            role: match buffer.role {
                BufferRole::Parameters => CSX_GPU_BUFFER_PARAMETERS,
                BufferRole::Logits => CSX_GPU_BUFFER_LOGITS,
                BufferRole::Masks => CSX_GPU_BUFFER_MASKS,
                BufferRole::Results => CSX_GPU_BUFFER_RESULTS,
                BufferRole::Scratch => CSX_GPU_BUFFER_SCRATCH,
            },
            is_read_only: buffer.is_read_only.into(),
            reserved: 0,
        });
        let dispatches = plan.dispatches().map(|dispatch| csx_gpu_dispatch {
            entry_point: dispatch.kernel.name().as_ptr(),
            groups: dispatch.groups,
            workgroup_size: dispatch.workgroup_size,
        });
        Self { buffers: buffers.collect(), dispatches: dispatches.collect(), plan }
    }
}
