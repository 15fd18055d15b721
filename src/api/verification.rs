//! The Rust calls that verify a draft.

use std::{iter, slice, vec};

use super::batch::Batch;
use super::sampler::Sampler;
use super::verify::{Draft, Host, TargetRow, Verdict, Verifying, verify_all};
use crate::error::{Error, Fault};
use crate::options::{Form, RankBy};
use crate::outcome::{Alternative, Outcome};
use crate::pipeline::Wanted;
use crate::row::Logits;

type Grammar<'a> = &'a mut dyn FnMut(
    usize,
    &[u32],
    &mut [bool],
) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;

impl Sampler {
    /// Draws as [`Self::next`] does, for as long as the draws equal `draft`. So the text for a seed is the
    /// same with any drafter, or none.
    ///
    /// `draft` has up to 1,024 tokens, and `rows` one row more: row i follows the first i tokens. Rows after
    /// the first mismatch are not read. A failure leaves the sampler as it was. A row that has a destination, or
    /// is solved in place, is written once it is reached, even if a later one fails.
    pub fn verify_by_match<'a>(
        &mut self,
        draft: &[u32],
        rows: impl IntoIterator<Item = Logits<'a>, IntoIter: ExactSizeIterator>,
    ) -> Result<Verdict, Error> {
        Given::<_, iter::Empty<_>>::new(shortened(rows), None).start(self, draft, &[])?.run()
    }

    /// Accepts each drafted token with probability min(1, q/d), which is the most that keeps q.
    ///
    /// `distributions` has a row for each token, in `form`: the d that it was really drawn from. The rest is
    /// as for [`Self::verify_by_match`], which is the only way for a member of a spread group.
    pub fn verify_by_rejection<'a, 'd>(
        &mut self,
        draft: &[u32],
        rows: impl IntoIterator<Item = Logits<'a>, IntoIter: ExactSizeIterator>,
        distributions: impl IntoIterator<Item = Logits<'d>, IntoIter: ExactSizeIterator>,
        form: Form,
    ) -> Result<Verdict, Error> {
        Given::new(shortened(rows), Some((shortened(distributions), form)))
            .start(self, draft, &[])?
            .run()
    }

    /// Starts what [`Self::verify_by_match`] does, for end tokens, a grammar, more outputs or a place in a batch.
    pub fn verification<'a>(
        &'a mut self,
        draft: &'a [u32],
        rows: impl IntoIterator<Item = Logits<'a>>,
    ) -> Verification<'a> {
        let given = Given::new(Vec::from_iter(rows).into_iter(), None);
        Verification { sampler: self, draft, end_tokens: &[], given }
    }
}

/// A draft to verify, alone or in a [`Batch`]. Start one with [`Sampler::verification`].
#[must_use]
pub struct Verification<'a> {
    sampler: &'a mut Sampler,
    draft: &'a [u32],
    end_tokens: &'a [u32],
    given: Given<'a, vec::IntoIter<Logits<'a>>, vec::IntoIter<Logits<'a>>>,
}

impl<'a> Verification<'a> {
    /// Goes by rejection, as [`Sampler::verify_by_rejection`] does.
    pub fn by_rejection(
        mut self,
        distributions: impl IntoIterator<Item = Logits<'a>>,
        form: Form,
    ) -> Self {
        self.given.distributions = Some((Vec::from_iter(distributions).into_iter(), form));
        self
    }

    /// Stops at the first of these that the sampler takes, even if the draft goes on. There may be up to 4,096.
    pub fn end_tokens(self, end_tokens: &'a [u32]) -> Self {
        Self { end_tokens, ..self }
    }

    /// Finds each row's mask as [`Sampler::find_mask`] does. `test` also gets the row's index, which is how many
    /// drafted tokens stand before it. It is asked about rows in order, and on the calling thread.
    pub fn grammar(
        mut self,
        test: &'a mut impl FnMut(
            usize,
            &[u32],
            &mut [bool],
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.given.grammar = Some(test);
        self
    }

    /// Appends the outcome of each row that gives a token, with that token's log-probability under q.
    pub fn outcomes(mut self, out: &'a mut Vec<Outcome>) -> Self {
        self.given.outcomes = Some(out);
        self
    }

    /// Gives the [outcomes](Self::outcomes) the raw model's log-probabilities too.
    pub fn raw_log_probs(mut self) -> Self {
        self.given.wants_raw_log_probs = true;
        self
    }

    /// Writes each row's likeliest tokens to the next `per_row` entries of `out`, for as long as it has room.
    pub fn alternatives(
        mut self,
        out: &'a mut [Alternative],
        per_row: usize,
        rank_by: RankBy,
    ) -> Self {
        self.given.alternatives = (per_row > 0).then(|| (out.chunks_mut(per_row), rank_by));
        self
    }

    /// Verifies the draft. A failure leaves the sampler as it was.
    pub fn run(self) -> Result<Verdict, Error> {
        self.given.start(self.sampler, self.draft, self.end_tokens)?.run()
    }
}

impl Batch {
    /// Verifies many sequences' drafts, and returns each one's result in order.
    pub fn verify<'a>(
        self,
        verifications: impl IntoIterator<Item = Verification<'a>>,
    ) -> Vec<Result<Verdict, Error>> {
        let (mut live, mut results) = (Vec::new(), Vec::new());
        for Verification { sampler, draft, end_tokens, given } in verifications {
            let started = given.start(sampler, draft, end_tokens);
            let failure = started.map(|verifying| live.push((results.len(), verifying))).err();
            results.push(Err(failure.unwrap_or(Fault::OutOfMemory).into()));
        }
        let _results_say_so =
            verify_all(self, live, &mut |index, verdict| results[index] = verdict);
        results
    }
}

/// Gives the rows the lifetime of the call, which is all that a verification needs.
#[expect(clippy::map_identity, reason = "it changes the items' lifetime")]
fn shortened<'short, 'long: 'short>(
    rows: impl IntoIterator<Item = Logits<'long>, IntoIter: ExactSizeIterator>,
) -> impl ExactSizeIterator<Item = Logits<'short>> {
    rows.into_iter().map(|row| -> Logits<'short> { row })
}

/// What a Rust caller has given for the rows.
struct Given<'a, R: Iterator, D> {
    rows: iter::Peekable<R>,
    distributions: Option<(D, Form)>,
    grammar: Option<Grammar<'a>>,
    outcomes: Option<&'a mut Vec<Outcome>>,
    wants_raw_log_probs: bool,
    alternatives: Option<(slice::ChunksMut<'a, Alternative>, RankBy)>,
}

impl<'a, R, D> Given<'a, R, D>
where
    R: ExactSizeIterator<Item = Logits<'a>>,
    D: ExactSizeIterator<Item = Logits<'a>>,
{
    fn new(rows: R, distributions: Option<(D, Form)>) -> Self {
        Self {
            rows: rows.peekable(),
            distributions,
            grammar: None,
            outcomes: None,
            wants_raw_log_probs: false,
            alternatives: None,
        }
    }

    fn start(
        mut self,
        sampler: &'a mut Sampler,
        tokens: &'a [u32],
        end_tokens: &'a [u32],
    ) -> Result<Verifying<'a, Self>, Fault> {
        let draft = Draft {
            tokens,
            end_tokens,
            target_rows: self.rows.len(),
            vocab: self.rows.peek().map_or(0, |row| row.vocab),
            distributions: self.distributions.as_ref().map(|(rows, _)| rows.len()),
            has_grammar: self.grammar.is_some(),
        };
        Verifying::new(sampler, draft, self)
    }
}

impl<'a, R, D> Host<'a> for Given<'a, R, D>
where
    R: Iterator<Item = Logits<'a>>,
    D: Iterator<Item = Logits<'a>>,
{
    fn row(&mut self, _: usize) -> Option<TargetRow<'a>> {
        let wanted = Wanted {
            is_token_alone: self.outcomes.is_none(),
            raw_log_prob: self.wants_raw_log_probs,
            alternatives: self
                .alternatives
                .as_mut()
                .and_then(|(lists, by)| Some((lists.next()?, *by))),
            ..Wanted::default()
        };
        let distribution =
            self.distributions.as_mut().and_then(|(rows, form)| Some((rows.next()?, *form)));
        Some(TargetRow { logits: self.rows.next()?, wanted, distribution })
    }

    fn test(&mut self, index: usize, tokens: &[u32], allowed: &mut [u8]) -> Result<(), Fault> {
        let test = self.grammar.as_mut().expect("only a grammar is asked");
        test(index, tokens, bytemuck::checked::cast_slice_mut(allowed)).map_err(Fault::failed_test)
    }

    fn deliver(&mut self, _: usize, result: &Result<Outcome, Error>) {
        if let (Some(outcomes), Ok(outcome)) = (&mut self.outcomes, result) {
            outcomes.push(*outcome);
        }
    }
}
