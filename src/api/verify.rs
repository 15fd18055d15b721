//! Verifies a draft, for speculative decoding.

use super::request::Request;
use super::sampler::Sampler;
use crate::error::{Error, Fault};
use crate::limits::MAX_DRAFT;
use crate::options::Form;
use crate::output::Trial;
use crate::pipeline::{Choice, Link, Task, with_drafted};
use crate::row::Logits;

/// What became of a draft. The sampler has accepted its first `accepted` tokens, and then `token`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// How many drafted tokens stand.
    pub accepted: usize,
    /// The token after them.
    pub token: u32,
}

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
        self.verify(draft, &mut rows.into_iter(), None)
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
        self.verify(draft, &mut rows.into_iter(), Some((&mut distributions.into_iter(), form)))
    }

    pub(crate) fn verify(
        &mut self,
        draft: &[u32],
        rows: &mut dyn ExactSizeIterator<Item = Logits<'_>>,
        mut distributions: Option<(&mut dyn ExactSizeIterator<Item = Logits<'_>>, Form)>,
    ) -> Result<Verdict, Error> {
        if draft.len() > MAX_DRAFT {
            return Err(Fault::Argument("a draft has at most 1024 tokens").into());
        }
        require_rows("the list of target rows", rows.len(), draft.len() + 1)?;
        if let Some((distributions, _)) = &distributions {
            require_rows("the list of draft distributions", distributions.len(), draft.len())?;
            if self.sequence.is_member() {
                return Err(Fault::Argument(
                    "spread draws cannot verify by rejection, which would undo the spread: verify by match",
                )
                .into());
            }
        }
        let mut rows = rows.peekable();
        let vocab = rows.peek().map_or(0, |row| row.vocab);
        if let Some(&token) = draft.iter().find(|&&token| token as usize >= vocab) {
            return Err(Fault::UnknownToken { what: "the draft", token, vocab }.into());
        }

        let recipe = self.decoder.recipe();
        self.sequence.all_or_none(|sequence| {
            for (index, row) in rows.enumerate() {
                let (seed, step) = (sequence.seed(), sequence.tokens().len() as u64);
                let (sequence, proposed) = (Link::Advances(sequence), draft.get(index).copied());
                let task = Task { sequence, ..Task::new(recipe, row) };
                let token = match (&mut distributions, proposed) {
                    (None, _) => choose(task, Choice::Draw { seed, step }),
                    (Some(_), None) => {
                        choose(task, Choice::Verify(&Trial { seed, step, drafted: None }))
                    }
                    (Some((distributions, form)), Some(token)) => {
                        try_drafted(task, seed, step, token, distributions.next(), *form)
                    }
                }
                .map_err(|error| error.in_row(index))?;
                if Some(token) != proposed {
                    return Ok(Verdict { accepted: index, token });
                }
            }
            Err(ENDED_EARLY.into())
        })
    }
}

const ENDED_EARLY: Fault = Fault::Argument("an iterator of rows ended before its length");

fn require_rows(what: &'static str, found: usize, needed: usize) -> Result<(), Fault> {
    if found == needed { Ok(()) } else { Err(Fault::Length { what, found, needed }) }
}

fn try_drafted(
    task: Task<'_>,
    seed: u64,
    step: u64,
    token: u32,
    distribution: Option<Logits<'_>>,
    form: Form,
) -> Result<u32, Error> {
    let distribution = distribution.ok_or(ENDED_EARLY)?;
    if distribution.vocab != task.logits.vocab {
        return Err(Fault::Argument("a draft's distribution needs the target's vocabulary").into());
    }
    with_drafted(token, &distribution, form, |drafted| {
        choose(task, Choice::Verify(&Trial { seed, step, drafted: Some(drafted) }))
    })?
}

fn choose<'a>(mut task: Task<'a>, choice: Choice<'a>) -> Result<u32, Error> {
    task.wanted.token = Some(choice);
    Request(task).run_for_token()
}
