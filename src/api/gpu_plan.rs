//! The whole step as data, for a host to record in its own GPU commands.

use super::decoder::Decoder;
use super::request::Request;
use super::sampler::Sampler;
use crate::error::Error;
use crate::gpu::{
    GpuBuffer, GpuDispatch, GpuOffsets, GpuOptions, GpuResult, Plan, ShaderLanguage, StepWriter,
    Trial,
};
use crate::row::Logits;

/// The buffers and dispatches that take a batch from logits to tokens, on a device of the host's. It opens no
/// device, and can be shared between threads.
#[derive(Debug)]
pub struct GpuPlan {
    plan: Plan,
    trial: Option<Trial>,
}

/// One row of a step: a decoder with its seed, step and history, or a sampler.
#[derive(Debug)]
#[must_use]
pub struct GpuRow<'a>(pub(crate) Request<'a>);

impl<'a> GpuRow<'a> {
    /// A row that draws as [`Decoder::sample`] would.
    pub fn of_decoder(decoder: &'a Decoder, seed: u64, step: u64) -> Self {
        Self(decoder.request(Logits::new::<f32>(&[])).token(seed, step))
    }

    /// A sampler's next row. Give its result to [`Sampler::accept_gpu`].
    pub fn of_sampler(sampler: &'a Sampler) -> Self {
        Self(sampler.request(Logits::new::<f32>(&[])))
    }

    /// As [`Request::history`].
    pub fn history(self, history: &'a [u32]) -> Self {
        Self(self.0.history(history))
    }

    /// As [`Request::prompt_length`].
    pub fn prompt_length(self, tokens: usize) -> Self {
        Self(self.0.prompt_length(tokens))
    }
}

impl GpuPlan {
    /// A plan that serves these decoders, and any other that needs no more than they do. The error for one that it
    /// cannot serve names the setting.
    pub fn new<'d>(
        decoders: impl IntoIterator<Item = &'d Decoder>,
        options: GpuOptions,
    ) -> Result<Self, Error> {
        Ok(Self {
            plan: Plan::new(decoders.into_iter().map(Decoder::recipe), options)?,
            trial: None,
        })
    }

    /// The trial: a plan whose buffers come with their contents. Run it once for all its rows, and give what it
    /// leaves to [`Self::check_trial`] before you trust a driver.
    pub fn trial() -> Result<Self, Error> {
        let trial = Trial::new()?;
        Ok(Self { plan: trial.plan.clone(), trial: Some(trial) })
    }

    /// Compares the trial's logits and results buffers, after it has run, with the CPU's answers.
    pub fn check_trial(logits: &[u8], results: &[u8]) -> Result<(), Error> {
        Ok(Trial::new()?.check(logits, results)?)
    }

    /// The one shader module, which has every plan's entry points. A build without the `native-shaders` feature has
    /// only WGSL.
    pub fn shader(language: ShaderLanguage) -> Result<&'static [u8], Error> {
        Ok(language.code()?)
    }

    /// The same bindings for every plan, so that one pipeline layout serves all.
    pub fn buffers(&self) -> impl Iterator<Item = GpuBuffer<'_>> {
        self.plan.buffers().map(|buffer| GpuBuffer {
            contents: self.trial.as_ref().and_then(|trial| trial.contents(buffer.role)),
            ..buffer
        })
    }

    /// In order. An entry point may come more than once.
    pub fn dispatches(&self) -> impl Iterator<Item = GpuDispatch> {
        self.plan.dispatches()
    }

    /// The most rows in a step.
    pub fn rows(&self) -> usize {
        self.plan.rows()
    }

    /// The bytes from one row's result to the next: a [`GpuResult`], or what
    /// [`GpuCandidates::read`](crate::GpuCandidates::read) takes.
    pub fn result_size(&self) -> usize {
        self.plan.result_size()
    }

    /// How many candidates each row lists, or 0 if the plan goes on to the token.
    pub fn candidates(&self) -> usize {
        self.plan.candidates()
    }

    /// Writes one step's parameters, and returns how many bytes to upload. The size of the plan's parameters' buffer
    /// is enough for its decoders.
    ///
    /// A row that cannot be written fails the call. What `out` then holds must not be run.
    pub fn write_step<'a>(
        &self,
        rows: impl IntoIterator<Item = GpuRow<'a>, IntoIter: ExactSizeIterator>,
        offsets: GpuOffsets,
        out: &mut [u8],
    ) -> Result<usize, Error> {
        let rows = rows.into_iter();
        let mut writer = StepWriter::new(&self.plan, rows.len(), out)?;
        for (index, GpuRow(Request(mut task))) in rows.enumerate() {
            (writer.push(&mut task, self.plan.has_masks()))
                .map_err(|fault| Error::from(fault).in_row(index))?;
            if self.candidates() == 0 {
                task.expect_device_result();
            }
        }
        Ok(writer.finish(offsets, 0)?)
    }
}

impl Sampler {
    /// Accepts the token that a device chose for this step, as [`Self::next`] would have. A row that failed gives
    /// its error, as does a result for another seed or step. Neither changes the sampler.
    pub fn accept_gpu(&mut self, result: &GpuResult) -> Result<u32, Error> {
        let drawn = result.drawn()?;
        self.sequence.accept_drawn(self.decoder.recipe(), drawn, result.stamp)?;
        Ok(drawn.token)
    }
}
