//! Beam search, a step at a time. The host runs the model; this keeps the beams.

use super::batch::{Batch, FirstError};
use super::decoder::Decoder;
use crate::adjust::{History, Past, Tally};
use crate::error::{Error, ErrorKind, Fault, joined, with_capacity};
use crate::heapsort::heapsort_by;
use crate::host::headroom;
use crate::limits::MAX_SAMPLES;
use crate::options::RankBy;
use crate::output::{Parent, Perturbed, Proposal, Shortlist};
use crate::row::{Buffer, Logits};

/// The settings of a [`BeamSearch`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeamOptions {
    /// How many beams stay live, and how many finished sequences are kept: 1 to 4,096.
    pub width: usize,
    /// The most tokens to generate: at least 1.
    pub max_length: usize,
    /// Tokens that finish a sequence: at most 4,096.
    pub end_tokens: Vec<u32>,
    /// A sequence's score is its log-probability divided by its generated length to this power.
    pub length_penalty: f32,
    /// Scores by this decoder's q. With `None`, by the [raw model](RankBy::RawModel).
    pub decoder: Option<Decoder>,
    /// What the decoder's penalties see before the generated tokens. It adds no length.
    pub prompt: Vec<u32>,
    /// With a seed, the search draws `width` different sequences: an exact sample without replacement
    /// (stochastic beam search, by Kool et al., 2019). A mask then renormalises the raw model, and the
    /// length penalty must be 0.
    pub seed: Option<u64>,
}

impl BeamOptions {
    /// Scores by the raw model, with no end token and no length penalty.
    pub fn new(width: usize, max_length: usize) -> Self {
        Self {
            width,
            max_length,
            end_tokens: Vec::new(),
            length_penalty: 0.0,
            decoder: None,
            prompt: Vec::new(),
            seed: None,
        }
    }
}

/// A live beam, as an earlier beam and one more token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extension {
    /// The earlier beam's row in the step just taken.
    pub parent: u32,
    /// The token to feed the model next.
    pub token: u32,
}

/// A finished sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sequence {
    /// The generated tokens, with the end token if one finished it.
    pub tokens: Vec<u32>,
    /// The sum of the tokens' log-probabilities.
    pub log_prob: f64,
    /// `log_prob` after the length penalty; in a stochastic search, `log_prob` plus its Gumbel noise.
    pub score: f64,
}

/// A beam search in progress. It starts with one live beam, and is over when none is left.
///
/// It stops early once it holds `width` finished sequences that all score at least as well as the
/// best live beam would if that finished now. So width 1 is greedy decoding. A stochastic search goes
/// on until the `width` best scores all belong to finished sequences.
#[derive(Clone, Debug)]
pub struct BeamSearch {
    options: BeamOptions,
    /// Solves each beam's row.
    proposer: Decoder,
    /// The penalties' counts for the prompt, which all beams share.
    tally: Tally,
    live: Vec<Beam>,
    extensions: Vec<Extension>,
    finished: Vec<Sequence>,
    /// The scores of a stochastic search's beams that had no token to go on with. Each keeps its place
    /// in the sample, since the sequence that would fairly replace it may have been dropped before.
    dead_ends: Vec<f64>,
}

#[derive(Clone, Debug)]
struct Beam {
    /// The tokens generated after the prompt.
    tokens: Vec<u32>,
    log_prob: f64,
    perturbed: Option<Perturbed>,
}

impl BeamSearch {
    /// Starts a search.
    pub fn new(mut options: BeamOptions) -> Result<Self, Error> {
        let checks = [
            ((1..=MAX_SAMPLES).contains(&options.width), "the beam width must be from 1 to 4096"),
            (options.max_length > 0, "the maximum length must be at least 1"),
            (options.end_tokens.len() <= MAX_SAMPLES, "there may be at most 4096 end tokens"),
            (options.length_penalty.is_finite(), "the length penalty must be finite"),
            (
                options.seed.is_none() || options.length_penalty == 0.0,
                "a stochastic beam search takes no length penalty",
            ),
        ];
        if let Some((_, problem)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(Fault::Argument(problem).into());
        }
        options.end_tokens.sort_unstable();
        let proposer = match &options.decoder {
            Some(decoder) => decoder.clone(),
            // An ordinary search needs only the raw model, so it takes the decoder whose q is cheapest.
            None => Decoder::new(if options.seed.is_some() { "{}" } else { "greedy" })?,
        };
        if let Some(key) = proposer.recipe().stateful_key() {
            return Err(Fault::NeedsSampler(key).into());
        }
        let mut tally = Tally::default();
        proposer
            .recipe()
            .config
            .settings
            .penalties
            .follow(history(&options.prompt, &[]), &mut tally);
        let mut live = with_capacity(1)?;
        live.push(Beam {
            tokens: Vec::new(),
            log_prob: 0.0,
            perturbed: options.seed.map(Perturbed::root),
        });
        Ok(Self {
            options,
            proposer,
            tally,
            live,
            extensions: Vec::new(),
            finished: Vec::new(),
            dead_ends: Vec::new(),
        })
    }

    /// How many rows the next step takes. 0 when the search is over.
    pub fn live(&self) -> usize {
        self.live.len()
    }

    /// The finished sequences so far, best first. A stochastic search's are in the order drawn.
    pub fn finished(&self) -> &[Sequence] {
        &self.finished
    }

    /// Takes each live beam's logits, in order, and returns the new live beams, best first.
    ///
    /// A beam whose tokens are all masked is dropped, unless that would end the search with
    /// nothing. After an error the search is as it was.
    pub fn step<'a>(
        &mut self,
        rows: impl IntoIterator<Item = Logits<'a>>,
    ) -> Result<&[Extension], Error> {
        let mut logits = with_capacity(self.live.len() + 1)?;
        logits.extend(rows.into_iter().take(self.live.len() + 1));
        if self.live.is_empty() {
            return Err(Fault::Argument("the beam search is over").into());
        } else if logits.len() != self.live.len() {
            return Err(Fault::Argument("a step needs exactly one row for each live beam").into());
        } else if logits.iter().any(|row| !matches!(row.buffer, Buffer::Read(_))) {
            return Err(Fault::Argument("beam search does not overwrite logits").into());
        } else if logits.iter().any(|row| row.totals.is_some()) {
            return Err(Fault::Argument("beam search takes no totals: give it whole rows").into());
        } else if self.options.decoder.is_none() && logits.iter().any(|row| !row.bias.is_empty()) {
            return Err(Fault::Argument(
                "a bias does not reach the raw model: give the beam search a decoder",
            )
            .into());
        }
        let (proposals, dead_ends) = self.propose(logits)?;
        if proposals.is_empty() && self.finished.is_empty() {
            return Err(Fault::EmptySupport.into());
        }
        match self.options.seed {
            Some(_) => self.advance_sample(&proposals, dead_ends)?,
            None => self.advance_search(&proposals)?,
        }
        Ok(&self.extensions)
    }

    pub(crate) fn width(&self) -> usize {
        self.options.width
    }

    /// As `clone`, but reports running out of memory.
    pub(crate) fn try_clone(&self) -> Result<Self, Fault> {
        const FOR_EACH_BEAM: usize = 256;
        let lengths = self
            .live
            .iter()
            .map(|beam| beam.tokens.len())
            .chain(self.finished.iter().map(|done| done.tokens.len()));
        let tokens = self.options.prompt.len()
            + self.options.end_tokens.len()
            + 3 * self.tally.len()
            + lengths.sum::<usize>();
        headroom::require(tokens * size_of::<u32>() + (self.options.width + 4) * FOR_EACH_BEAM)?;
        Ok(self.clone())
    }

    /// The best continuations over all beams, best first, and the scores of this step's dead ends.
    fn propose(&self, rows: Vec<Logits<'_>>) -> Result<(Vec<Proposal>, Vec<f64>), Error> {
        let BeamOptions { width, ref end_tokens, ref prompt, seed, .. } = self.options;
        // In a sample, and at the last step, a sequence that ends competes with all the others.
        let ends_compete = seed.is_some() || self.next_length() == self.options.max_length;
        let shortlist = Shortlist::new(width, if ends_compete { &[] } else { end_tokens })?;
        let is_raw = self.options.decoder.is_none() && seed.is_none();
        let rank_by = if is_raw { RankBy::RawModel } else { RankBy::Decoder };
        let mut dead_ends = with_capacity(rows.len())?;
        dead_ends.resize(rows.len(), f64::NEG_INFINITY);

        let beams = self.live.iter().zip(&mut dead_ends).enumerate();
        let requests = rows.into_iter().zip(beams).map(|(row, (index, (beam, dead_end)))| {
            let mut request =
                self.proposer.request(row).step((prompt.len() + beam.tokens.len()) as u64);
            let parent =
                Parent { index: index as u32, log_prob: beam.log_prob, perturbed: beam.perturbed };
            request.0.past =
                Some(Past { history: history(prompt, &beam.tokens), tally: Some(&self.tally) });
            request.0.wanted.proposals = Some((&shortlist, parent, rank_by));
            (request, (beam, dead_end))
        });
        let failure = FirstError::default();
        let _includes_dead_ends =
            Batch::new().run_with(requests, |(beam, dead_end), result| match result {
                Err(error) if error.kind() != ErrorKind::EmptySupport => failure.offer(&error),
                Err(_) => *dead_end = beam.perturbed.map_or(*dead_end, |perturbed| perturbed.key),
                Ok(_) => {}
            });
        failure.into_result()?;
        dead_ends.retain(|score| score.is_finite());
        Ok((shortlist.into_sorted()?, dead_ends))
    }

    /// A proposal may finish only if it is among the best `width`; the best `width` others go on.
    fn advance_search(&mut self, proposals: &[Proposal]) -> Result<(), Fault> {
        let width = self.options.width;
        let divisor = libm::pow(self.next_length() as f64, self.options.length_penalty.into());
        let score = |log_prob: f64| log_prob / divisor.clamp(f64::MIN_POSITIVE, f64::MAX);
        self.take(proposals, score)?;
        self.finished.truncate(width);
        let worst_kept = self.finished.get(width - 1);
        if worst_kept
            .zip(self.live.first())
            .is_some_and(|(worst, best)| score(best.log_prob) <= worst.score)
        {
            self.live.clear();
            self.extensions.clear();
        }
        Ok(())
    }

    /// Live beams, finished sequences and dead ends share the `width` places, by their scores.
    fn advance_sample(
        &mut self,
        proposals: &[Proposal],
        mut dead_ends: Vec<f64>,
    ) -> Result<(), Fault> {
        dead_ends = joined(&self.dead_ends, &dead_ends)?;
        heapsort_by(&mut dead_ends, |a, b| b.total_cmp(a));
        let [mut proposed, mut finished, mut dead] = [0; 3];
        for _ in 0..self.options.width {
            let next = [
                (proposals.get(proposed).map(|proposal| proposal.key), &mut proposed),
                (self.finished.get(finished).map(|sequence| sequence.score), &mut finished),
                (dead_ends.get(dead).copied(), &mut dead),
            ];
            let scored = next.into_iter().filter_map(|(score, taken)| Some((score?, taken)));
            if let Some((_, taken)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
                *taken += 1;
            }
        }
        let outranked = self.finished.len() - finished;
        self.take(&proposals[..proposed], |key| key)?;
        self.finished.truncate(self.finished.len() - outranked);
        dead_ends.truncate(dead);
        self.dead_ends = dead_ends;
        Ok(())
    }

    /// Makes the live beams from `proposals`, and adds those that end to the finished sequences. It
    /// changes nothing unless it succeeds.
    fn take(&mut self, proposals: &[Proposal], score: impl Fn(f64) -> f64) -> Result<(), Fault> {
        let BeamOptions { width, max_length, ref end_tokens, .. } = self.options;
        let (mut live, mut extensions) = (with_capacity(width)?, with_capacity(width)?);
        let (mut ended, mut finished) = (with_capacity(width)?, with_capacity(2 * width)?);
        for (rank, proposal) in proposals.iter().enumerate() {
            let &Proposal { key, log_prob, parent, token, .. } = proposal;
            let beam = &self.live[parent as usize];
            let ends = self.next_length() == max_length || end_tokens.binary_search(&token).is_ok();
            if ends && rank < width {
                ended.push(Sequence {
                    tokens: joined(&beam.tokens, &[token])?,
                    log_prob,
                    score: score(key),
                });
            } else if !ends && live.len() < width {
                let perturbed = beam.perturbed.map(|perturbed| perturbed.child(proposal));
                live.push(Beam { tokens: joined(&beam.tokens, &[token])?, log_prob, perturbed });
                extensions.push(Extension { parent, token });
            }
        }

        let mut earlier = std::mem::take(&mut self.finished).into_iter().peekable();
        for sequence in ended {
            finished.extend(std::iter::from_fn(|| {
                earlier.next_if(|other| other.score >= sequence.score)
            }));
            finished.push(sequence);
        }
        finished.extend(earlier);
        (self.live, self.extensions, self.finished) = (live, extensions, finished);
        Ok(())
    }

    /// How many tokens the beams will have after this step.
    fn next_length(&self) -> usize {
        self.live[0].tokens.len() + 1
    }
}

fn history<'a>(prompt: &'a [u32], tokens: &'a [u32]) -> History<'a> {
    History { earlier: prompt, later: tokens, prompt_len: Some(prompt.len()), ..History::default() }
}
