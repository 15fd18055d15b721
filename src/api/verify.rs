//! Verifies drafts, for speculative decoding.
//!
//! A row can be solved only once the token before it stands. So a verification goes a row at a time, and many go
//! side by side: all their first rows in one batch, then the second rows of those that go on, and so on.

use super::batch::Batch;
use super::request::Request;
use super::sampler::Sampler;
use crate::error::{Error, Fault, reset, with_capacity};
use crate::limits::{MAX_DRAFT, MAX_END_TOKENS};
use crate::options::Form;
use crate::outcome::Outcome;
use crate::pipeline::{Choice, DraftRow, Link, Mark, Task, Wanted};
use crate::row::{Logits, MASK_WORD_BITS};

/// What became of a draft. The sampler has accepted its first `accepted` tokens, and then `token`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// How many drafted tokens stand before `token`.
    pub accepted: usize,
    /// The token after them.
    pub token: u32,
    /// Whether that is one of the [end tokens](crate::Verification::end_tokens).
    pub has_ended: bool,
}

/// The sizes and tokens of one verification.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub tokens: &'a [u32],
    pub end_tokens: &'a [u32],
    pub target_rows: usize,
    /// The vocabulary of the first target row.
    pub vocab: usize,
    /// How many draft distributions there are, if the draft is verified by rejection.
    pub distributions: Option<usize>,
    pub has_grammar: bool,
}

pub(crate) struct TargetRow<'a> {
    pub logits: Logits<'a>,
    pub wanted: Wanted<'a>,
    /// The distribution that the drafter drew this place's token from.
    pub distribution: Option<(Logits<'a>, Form)>,
}

/// The caller's side of a verification. It is asked for rows in order, and for each at most once.
pub(crate) trait Host<'a> {
    fn row(&mut self, index: usize) -> Option<TargetRow<'a>>;
    fn test(&mut self, index: usize, tokens: &[u32], allowed: &mut [u8]) -> Result<(), Fault>;
    fn deliver(&mut self, index: usize, result: &Result<Outcome, Error>);
}

/// A verification under way.
pub(crate) struct Verifying<'a, H> {
    sampler: &'a mut Sampler,
    draft: Draft<'a>,
    host: H,
    start: Mark,
    /// The index of the next row. That row's request borrows `mask` and `drafted`.
    index: usize,
    mask: Vec<u32>,
    drafted: Option<DraftRow<'a>>,
}

const ENDED_EARLY: Fault = Fault::Argument("an iterator of rows ended before its length");

impl<'a, H: Host<'a>> Verifying<'a, H> {
    pub fn new(sampler: &'a mut Sampler, draft: Draft<'a>, host: H) -> Result<Self, Fault> {
        draft.check(sampler)?;
        let start = sampler.sequence.mark();
        Ok(Self { sampler, draft, host, start, index: 0, mask: Vec::new(), drafted: None })
    }

    pub fn run(mut self) -> Result<Verdict, Error> {
        loop {
            let result = self.request().and_then(Request::run);
            if let Some(verdict) = self.conclude(result) {
                return verdict;
            }
        }
    }

    fn request(&mut self) -> Result<Request<'_>, Error> {
        let TargetRow { logits, wanted, distribution } =
            self.host.row(self.index).ok_or(ENDED_EARLY)?;
        let mut logits: Logits<'_> = logits;
        if self.draft.has_grammar {
            logits.check()?;
            let words = logits.vocab.div_ceil(MASK_WORD_BITS);
            reset(&mut self.mask, words)?;
            self.mask.resize(words, 0);
            let mut test =
                |tokens: &[u32], allowed: &mut [u8]| self.host.test(self.index, tokens, allowed);
            self.sampler.find_mask_by(&logits, &mut self.mask, &mut test)?;
            logits.mask = Some(&self.mask);
        }

        let (seed, step) = self.sampler.sequence.next_draw();
        let token = match (self.draft.distributions, self.draft.tokens.get(self.index)) {
            (None, _) => Choice::Draw { seed, step },
            (Some(_), None) => Choice::Verify { seed, step, draft: None },
            (Some(_), Some(&token)) => {
                let (distribution, form) = distribution.ok_or(ENDED_EARLY)?;
                let draft = self.drafted.insert(DraftRow { token, distribution, form });
                Choice::Verify { seed, step, draft: Some(draft) }
            }
        };
        let Sampler { decoder, sequence } = &mut *self.sampler;
        let wanted = Wanted { token: Some(token), ..wanted };
        Ok(Request(Task {
            sequence: Link::Advances(sequence),
            wanted,
            ..Task::new(decoder.recipe(), logits)
        }))
    }

    /// Takes the result of [`Self::request`]. `None` if the draft goes on.
    fn conclude(&mut self, result: Result<Outcome, Error>) -> Option<Result<Verdict, Error>> {
        let accepted = self.index;
        self.host.deliver(accepted, &result);
        self.index += 1;
        match result {
            Ok(outcome) => {
                let token = outcome.token.expect("a token was asked for");
                let has_ended = self.draft.end_tokens.contains(&token);
                let goes_on = !has_ended && self.draft.tokens.get(accepted) == Some(&token);
                (!goes_on).then_some(Ok(Verdict { accepted, token, has_ended }))
            }
            Err(error) => {
                self.sampler.sequence.go_back_to(&self.start);
                Some(Err(error.in_row(accepted)))
            }
        }
    }
}

impl Draft<'_> {
    fn check(&self, sampler: &Sampler) -> Result<(), Fault> {
        let require_rows = |what, found, needed| {
            if found == needed { Ok(()) } else { Err(Fault::Length { what, found, needed }) }
        };
        let (count, vocab) = (self.tokens.len(), self.vocab);
        if count > MAX_DRAFT {
            return Err(Fault::Argument("a draft has at most 1024 tokens"));
        } else if self.end_tokens.len() > MAX_END_TOKENS {
            return Err(Fault::Argument("there may be at most 4096 end tokens"));
        }
        require_rows("the list of target rows", self.target_rows, count + 1)?;
        if let Some(distributions) = self.distributions {
            require_rows("the list of draft distributions", distributions, count)?;
            sampler.decoder.recipe().require_ordinary_draws("verification by rejection")?;
            if sampler.sequence.is_member() {
                return Err(Fault::Argument(
                    "spread draws cannot verify by rejection, which would undo the spread: verify by match",
                ));
            }
        }
        match self.tokens.iter().find(|&&token| token as usize >= vocab) {
            Some(&token) => Err(Fault::UnknownToken { what: "the draft", token, vocab }),
            None => Ok(()),
        }
    }
}

/// Hands each verdict to `deliver` with its tag, on the calling thread. A failure has changed no sampler.
pub(crate) fn verify_all<'a, H: Host<'a>>(
    batch: Batch,
    mut live: Vec<(usize, Verifying<'a, H>)>,
    deliver: &mut dyn FnMut(usize, Result<Verdict, Error>),
) -> Result<(), Fault> {
    let mut results = with_capacity(live.len())?;
    while !live.is_empty() {
        results.resize(live.len(), Err(Fault::OutOfMemory.into()));
        if let Ok(mut requests) = with_capacity(live.len()) {
            for ((index, verifying), slot) in live.iter_mut().zip(&mut results) {
                match verifying.request() {
                    Ok(request) => requests.push((request.row_label(*index), slot)),
                    Err(error) => *slot = Err(error),
                }
            }
            let _each_has_its_own = batch.run_with(requests, |slot, result| *slot = result);
        }
        let mut results = results.drain(..);
        live.retain_mut(|(tag, verifying)| {
            let verdict = verifying.conclude(results.next().expect("each has a result"));
            verdict.map(|verdict| deliver(*tag, verdict)).is_none()
        });
    }
    Ok(())
}
