//! The choices that a caller makes for a row.

/// Where rows are solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The library chooses.
    Auto,
    /// Vector kernels on the CPU.
    Cpu,
    /// Compute shaders.
    Gpu,
}

/// How a distribution is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// ln q, and −inf where q is 0.
    LogProb,
    /// q.
    Prob,
}

/// Which of a row's two distributions to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RankBy {
    /// The decoder's q.
    Decoder,
    /// The raw model: the softmax of the logits as given, before the grammar mask, the bias, the
    /// penalties and any temperature.
    RawModel,
}

/// What tokens are to a sequence that did not draw them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// They, and all before them, are its prompt.
    Prompt,
    /// They are output that the host forced.
    Output,
}
