//! What can go wrong. A row's error holds no heap memory, so failing allocates nothing.

use std::fmt;
use std::sync::Arc;

/// The class of an [`Error`]. Each is one status of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A size, token id or setting of the call is not allowed.
    InvalidArgument,
    /// The config text was refused.
    InvalidConfig,
    /// The row holds a NaN, its candidate ids are not usable, or its second row lacks a token of the support.
    InvalidLogits,
    /// Every token of the row is masked.
    EmptySupport,
    /// The backend that was asked for cannot run.
    BackendUnavailable,
    /// Memory ran out.
    OutOfMemory,
    /// A custom regulariser failed or gave a gradient that is not finite, or its optimum was not reached.
    RegularizerFailed,
    /// A row does not match the text that it was compared with.
    SnapshotDiffers,
    /// The caller's tokenizer, or its test of which tokens are allowed, failed.
    CallbackFailed,
    /// A GPU's f32 could not solve the row accurately. Its logits are untouched: give them to the CPU.
    HandedBack,
    /// A list of candidates may not give its whole row's result. Give a longer one, or the row.
    ListTooShort,
}

/// A failed call or row. Its `Display` text names the cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    fault: Fault,
    row: Option<usize>,
    /// The sequence that failed, in a call that verifies many drafts.
    sequence: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Config(String),
    #[error("{0}")]
    Argument(&'static str),
    #[error("{name} {problem}")]
    Named { name: &'static str, problem: &'static str },
    #[error("the vocabulary is {0}; it must be from 1 to 16777216")]
    Vocab(usize),
    #[error("{what} has length {found}; it needs {needed}")]
    Length { what: &'static str, found: usize, needed: usize },
    #[error("{what} names token {}, outside the vocabulary of {vocab}", token.cast_signed())]
    UnknownToken { what: &'static str, token: u32, vocab: usize },
    #[error(
        "token {0} is not this sampler's latest draw, and it or a clone has solved a row here. Spread draws, \
         mirostat and adaptive_p move by their own draws: accept a token on the sampler that drew it, or force \
         one with extend"
    )]
    NotDrawn(u32),
    #[error(
        "this sampler and its copies have drawn more than once, so accept cannot tell which draw gave token {0}; \
         use next"
    )]
    DrawnTwice(u32),
    #[error(
        "token {0} was not drawn by this sampler, but perhaps by a copy of it; use extend, to say \
         whether it is prompt or output"
    )]
    PromptOrOutput(u32),
    #[error(
        "{count} tokens cannot be undone, but only {most}{}",
        if *is_all { "" } else {
            ": undoing stops at a forgotten token, at a change of decoder, and at a state that release 1.1 saved"
        }
    )]
    CannotUndo { count: usize, most: usize, is_all: bool },
    #[error("the list of candidates may not give the whole row's result: {0}")]
    ListTooShort(&'static str),
    #[error("{0} keeps state from token to token, so it runs only through a sampler")]
    NeedsSampler(&'static str),
    #[error(
        "{0} reads the tokens so far, and this call gives none: use a sampler, or give a history, \
         which may be empty"
    )]
    NeedsHistory(&'static str),
    #[error("{0} cannot use chooser: gumbel, and needs the ordinary draw (chooser: multinomial)")]
    NotUnderGumbel(&'static str),
    #[error("in input.second: {name}{}{problem}", if name.is_empty() { "" } else { " " })]
    SecondInput { name: &'static str, problem: &'static str },
    #[error("{0} reads a second row of logits, and this call gives none")]
    NeedsSecondRow(&'static str),
    #[error("token {token} is in the support, but in the second row it {problem}")]
    SecondLogit { token: u32, problem: &'static str },
    #[error("the second row's candidate id {} {problem}", id.cast_signed())]
    SecondId { id: u32, problem: &'static str },
    #[error("the logit of token {0} is NaN")]
    NanLogit(u32),
    #[error("candidate id {} is negative", .0.cast_signed())]
    NegativeCandidate(u32),
    #[error("candidate id {0} is listed twice")]
    RepeatedCandidate(u32),
    #[error("every token is masked")]
    EmptySupport,
    #[error("backend gpu is unavailable: {0}")]
    Gpu(Arc<str>),
    #[error(
        "a GPU plan cannot take the whole step with {setting}; {}",
        if *has_list {
            "make one that stops at the candidates, and finish on the CPU"
        } else {
            "with a leading top_k of at most 512, it could stop at the candidates for the CPU to finish"
        }
    )]
    NotOnGpu { setting: &'static str, has_list: bool },
    #[error(
        "a GPU plan that stops at the candidates needs a decoder with a leading top_k of at most 512"
    )]
    NoShortList,
    #[error("a GPU plan cannot take allowed_token_ids: give those tokens as the rows' masks")]
    AllowedTokensOnGpu,
    #[error("this library was built without the native-shaders feature, so it has only WGSL")]
    #[cfg(not(feature = "native-shaders"))]
    NoNativeShaders,
    #[error("the driver does not give the CPU's answer for {0}")]
    FailedTrial(&'static str),
    #[error("a logit is NaN")]
    NanOnGpu,
    #[error("the GPU could not solve this row accurately in f32: give its logits to the CPU")]
    HandedBack,
    #[error("out of memory")]
    OutOfMemory,
    #[error("custom regulariser {name:?} failed: {reason}")]
    Regularizer { name: Arc<str>, reason: String },
    #[error("custom regulariser {name:?} gave token {token} a gradient that is not finite")]
    Gradient { name: Arc<str>, token: u32 },
    #[error(
        "the optimum under custom regulariser {name:?} was not reached: the gap is still {gap:.1e}. A term must be \
         convex, and smooth unless it is declared a sum over tokens, which it must then be"
    )]
    NotConverged { name: Arc<str>, gap: f32 },
    #[error(
        "the optimum under custom regulariser {name:?} depends on a p below 1e-38, which f32 cannot hold: raise \
         base_distribution's temperature, or keep such tokens out of the support"
    )]
    ReferenceTooSmall { name: Arc<str> },
    #[error("the row is not ln q, as solving writes it: its probabilities add up to {0:.3?}")]
    NotSolved(f32),
    #[error("{0}")]
    Callback(String),
    #[error("the test of which tokens are allowed returned {0}")]
    CallbackReturned(i32),
    #[error("the draft's distribution adds up to {0:.3?}, not 1; is its form the right one?")]
    DraftTotal(f32),
    #[error("the draft's distribution gives token {0} a probability that is negative or NaN")]
    DraftProbability(u32),
    #[error("the draft's distribution gives its own token, {0}, no probability")]
    NotDrafted(u32),
    #[error("line {number} of the snapshot {problem}")]
    SnapshotLine { number: usize, problem: &'static str },
    #[error("the snapshot lists token {0} twice")]
    SnapshotRepeats(u32),
    #[error("the row differs from the snapshot: {0}")]
    SnapshotDiffers(String),
}

impl Fault {
    pub fn failed_test(reason: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::Callback(format!("the test of which tokens are allowed failed: {reason}"))
    }
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        match self.fault {
            Fault::Config(_)
            | Fault::NotOnGpu { .. }
            | Fault::NoShortList
            | Fault::AllowedTokensOnGpu => ErrorKind::InvalidConfig,
            Fault::Argument(_)
            | Fault::Named { .. }
            | Fault::Vocab(_)
            | Fault::NotDrawn(_)
            | Fault::DrawnTwice(_)
            | Fault::PromptOrOutput(_)
            | Fault::CannotUndo { .. }
            | Fault::NotDrafted(_)
            | Fault::SnapshotLine { .. }
            | Fault::SnapshotRepeats(_)
            | Fault::NeedsSampler(_)
            | Fault::NeedsHistory(_)
            | Fault::NeedsSecondRow(_)
            | Fault::SecondInput { .. }
            | Fault::NotUnderGumbel(_)
            | Fault::Length { .. }
            | Fault::UnknownToken { .. } => ErrorKind::InvalidArgument,
            Fault::NanLogit(_)
            | Fault::NanOnGpu
            | Fault::SecondLogit { .. }
            | Fault::SecondId { .. }
            | Fault::NotSolved(_)
            | Fault::DraftTotal(_)
            | Fault::DraftProbability(_)
            | Fault::NegativeCandidate(_)
            | Fault::RepeatedCandidate(_) => ErrorKind::InvalidLogits,
            Fault::EmptySupport => ErrorKind::EmptySupport,
            Fault::Gpu(_) | Fault::FailedTrial(_) => ErrorKind::BackendUnavailable,
            #[cfg(not(feature = "native-shaders"))]
            Fault::NoNativeShaders => ErrorKind::BackendUnavailable,
            Fault::HandedBack => ErrorKind::HandedBack,
            Fault::ListTooShort(_) => ErrorKind::ListTooShort,
            Fault::OutOfMemory => ErrorKind::OutOfMemory,
            Fault::Regularizer { .. }
            | Fault::Gradient { .. }
            | Fault::NotConverged { .. }
            | Fault::ReferenceTooSmall { .. } => ErrorKind::RegularizerFailed,
            Fault::SnapshotDiffers(_) => ErrorKind::SnapshotDiffers,
            Fault::Callback(_) | Fault::CallbackReturned(_) => ErrorKind::CallbackFailed,
        }
    }

    /// The row that failed, if the error comes from one row of a batch.
    pub fn row(&self) -> Option<usize> {
        self.row
    }

    pub(crate) fn in_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    pub(crate) fn in_sequence(self, sequence: usize) -> Self {
        Self { sequence: Some(sequence), ..self }
    }
}

impl Fault {
    /// Makes a fault in the shape of a `csx_input` say that it lies in `input.second`.
    pub fn in_second_input(self) -> Self {
        match self {
            Self::Argument(problem) => Self::SecondInput { name: "", problem },
            Self::Named { name, problem } => Self::SecondInput { name, problem },
            Self::Length { found, needed, .. } => {
                Self::Length { what: "a row of input.second", found, needed }
            }
            other => other,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { fault, row: None, sequence: None }
    }
}

impl From<std::collections::TryReserveError> for Fault {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(sequence) = self.sequence {
            write!(formatter, "sequence {sequence}: ")?;
        }
        if let Some(row) = self.row {
            write!(formatter, "row {row}: ")?;
        }
        self.fault.fmt(formatter)
    }
}

impl std::error::Error for Error {}

/// Fails unless a buffer of length `found` holds at least `needed` items.
pub(crate) fn require_length(what: &'static str, found: usize, needed: usize) -> Result<(), Fault> {
    if found < needed {
        return Err(Fault::Length { what, found, needed });
    }
    Ok(())
}

/// An empty vector with room for exactly `capacity` items.
pub(crate) fn with_capacity<T>(capacity: usize) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

/// A new vector of `first` and then `second`.
pub(crate) fn joined<T: Copy>(first: &[T], second: &[T]) -> Result<Vec<T>, Fault> {
    let mut items = with_capacity(first.len() + second.len())?;
    items.extend_from_slice(first);
    items.extend_from_slice(second);
    Ok(items)
}

/// Empties a reused buffer, and makes room in it for `capacity` items.
pub(crate) fn reset<T>(buffer: &mut Vec<T>, capacity: usize) -> Result<(), Fault> {
    buffer.clear();
    Ok(buffer.try_reserve(capacity)?)
}
