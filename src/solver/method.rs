//! How a config is to be solved.

/// What runs, once `solver`, the temperature and the terms have been weighed together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Greedy,
    /// `solver: softmax`: softmax of the score, whatever lambda.
    ScoreSoftmax,
    /// There is one term, and its optimum has a closed form.
    ClosedForm,
    MirrorAscent(Optimizer),
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Optimizer {
    pub steps: u32,
    pub lr: f64,
    pub tol: f64,
}
