//! Beam search, a step at a time. The host runs the model; this keeps the beams.

use crate::batch::FirstError;
use crate::error::Fault;
use crate::logits::Buffer;
use crate::{Alternative, Batch, Decoder, Error, ErrorKind, Logits, RankBy, headroom};

/// The widest search, and the most end tokens.
pub(crate) const MAX_WIDTH: usize = 4096;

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
    /// `log_prob` after the length penalty.
    pub score: f64,
}

/// A beam search in progress. It starts with one live beam, and is over when none is left.
///
/// It stops early once it holds `width` finished sequences that all score at least as well as the
/// best live beam would if that finished now. So width 1 is greedy decoding.
#[derive(Clone, Debug)]
pub struct BeamSearch {
    options: BeamOptions,
    /// Picks each beam's best allowed tokens.
    proposer: Decoder,
    live: Vec<Beam>,
    extensions: Vec<Extension>,
    finished: Vec<Sequence>,
}

#[derive(Clone, Debug)]
struct Beam {
    /// The prompt, then the generated tokens.
    history: Vec<u32>,
    log_prob: f64,
}

struct Proposal {
    extension: Extension,
    log_prob: f64,
    /// Breaks ties: the better parent first, then its better or lower token.
    order: usize,
}

impl BeamSearch {
    /// Starts a search.
    pub fn new(mut options: BeamOptions) -> Result<Self, Error> {
        let checks = [
            ((1..=MAX_WIDTH).contains(&options.width), "the beam width must be from 1 to 4096"),
            (options.max_length > 0, "the maximum length must be at least 1"),
            (options.end_tokens.len() <= MAX_WIDTH, "there may be at most 4096 end tokens"),
            (options.length_penalty.is_finite(), "the length penalty must be finite"),
        ];
        if let Some((_, problem)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(Fault::Argument(problem).into());
        }
        options.end_tokens.sort_unstable();
        let proposer = match &options.decoder {
            Some(decoder) => decoder.clone(),
            None => {
                headroom::require(64)?;
                Decoder::new(&format!("top_k: {}", proposals_per_beam(&options)))?
            }
        };
        let mut live = with_capacity(1)?;
        live.push(Beam { history: joined(&options.prompt, &[])?, log_prob: 0.0 });
        Ok(Self { options, proposer, live, extensions: Vec::new(), finished: Vec::new() })
    }

    /// How many rows the next step takes. 0 when the search is over.
    pub fn live(&self) -> usize {
        self.live.len()
    }

    /// The finished sequences so far, best first.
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
        } else if logits.iter().any(|row| matches!(row.buffer, Buffer::Overwrite(..))) {
            return Err(Fault::Argument("beam search does not overwrite logits").into());
        }
        let proposals = self.propose(logits)?;
        if proposals.is_empty() && self.finished.is_empty() {
            return Err(Fault::EmptySupport.into());
        }
        self.advance(&proposals)?;
        Ok(&self.extensions)
    }

    pub(crate) fn width(&self) -> usize {
        self.options.width
    }

    /// Every beam's best next tokens, best first over all beams.
    fn propose(&self, rows: Vec<Logits<'_>>) -> Result<Vec<Proposal>, Error> {
        let per_beam = proposals_per_beam(&self.options);
        let unused =
            Alternative { id: 0, log_prob: f32::NEG_INFINITY, raw_log_prob: f32::NEG_INFINITY };
        let mut alternatives = with_capacity(rows.len() * per_beam)?;
        alternatives.resize(rows.len() * per_beam, unused);
        let requests = (rows.into_iter().zip(&self.live).zip(alternatives.chunks_mut(per_beam)))
            .map(|((row, beam), out)| {
                let request = self.proposer.request(row).history(&beam.history);
                (request.alternatives(out, RankBy::Decoder), ())
            });
        let failure = FirstError::default();
        let _includes_dead_ends = Batch::new().run_with(requests, |(), result| match result {
            Err(error) if error.kind() != ErrorKind::EmptySupport => failure.offer(&error),
            _ => {}
        });
        failure.into_result()?;

        let mut proposals = with_capacity(alternatives.len())?;
        for (index, alternative) in alternatives.iter().enumerate() {
            let by_decoder = self.options.decoder.is_some();
            let log_prob = if by_decoder { alternative.log_prob } else { alternative.raw_log_prob };
            if log_prob > f32::NEG_INFINITY {
                let parent = index / per_beam;
                let extension = Extension { parent: parent as u32, token: alternative.id };
                let log_prob = self.live[parent].log_prob + f64::from(log_prob);
                proposals.push(Proposal { extension, log_prob, order: index });
            }
        }
        proposals
            .sort_unstable_by(|a, b| b.log_prob.total_cmp(&a.log_prob).then(a.order.cmp(&b.order)));
        Ok(proposals)
    }

    /// A proposal may finish only if it is among the best `width`; the best `width` others go on.
    fn advance(&mut self, proposals: &[Proposal]) -> Result<(), Fault> {
        let BeamOptions { width, max_length, ref end_tokens, ref prompt, .. } = self.options;
        let length = self.live[0].history.len() - prompt.len() + 1;
        let divisor = (length as f64).powf(self.options.length_penalty.into());
        let score = |log_prob: f64| log_prob / divisor.clamp(f64::MIN_POSITIVE, f64::MAX);

        let (mut live, mut extensions) = (with_capacity(width)?, with_capacity(width)?);
        let mut ended = with_capacity(width)?;
        for (rank, &Proposal { extension, log_prob, .. }) in proposals.iter().enumerate() {
            let history = &self.live[extension.parent as usize].history;
            let ends = length == max_length || end_tokens.binary_search(&extension.token).is_ok();
            if ends && rank < width {
                let tokens = joined(&history[prompt.len()..], &[extension.token])?;
                ended.push(Sequence { tokens, log_prob, score: score(log_prob) });
            } else if !ends && live.len() < width {
                live.push(Beam { history: joined(history, &[extension.token])?, log_prob });
                extensions.push(extension);
            }
        }
        self.finished.try_reserve(ended.len())?;

        for sequence in ended {
            let rank = self.finished.partition_point(|other| other.score >= sequence.score);
            self.finished.insert(rank, sequence);
        }
        self.finished.truncate(width);
        let worst_kept = self.finished.get(width - 1);
        if worst_kept
            .zip(live.first())
            .is_some_and(|(worst, best)| score(best.log_prob) <= worst.score)
        {
            live.clear();
            extensions.clear();
        }
        (self.live, self.extensions) = (live, extensions);
        Ok(())
    }
}

/// Enough that `width` remain even if every end token is among them.
fn proposals_per_beam(options: &BeamOptions) -> usize {
    options.width + options.end_tokens.len()
}

fn with_capacity<T>(capacity: usize) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

pub(crate) fn joined(first: &[u32], second: &[u32]) -> Result<Vec<u32>, Fault> {
    let mut tokens = with_capacity(first.len() + second.len())?;
    tokens.extend(first.iter().chain(second));
    Ok(tokens)
}
