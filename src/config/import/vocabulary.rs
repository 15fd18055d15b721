//! The text of a model's tokens, for the settings that are given as text.

use std::collections::HashMap;
use std::fmt;

use super::breaker_set::{BreakerSet, MAX_LISTED_TOKENS};
use super::text_finder::{Found, TextFinder};
use crate::error::{Error, Fault};
use crate::host::headroom;
use crate::limits::MAX_VOCAB;
use crate::text::{Value, quoted};

/// llama.cpp's limits: it refuses more texts, and cuts a longer text or tail.
pub(crate) const MAX_TEXTS: usize = 64;
const MAX_TEXT_BYTES: usize = 40;
const MAX_TAIL_TOKENS: usize = 20;

type Reason = Box<dyn std::error::Error + Send + Sync>;
type Tokenizer<'a> = dyn Fn(&[u8]) -> Result<Vec<u32>, Reason> + 'a;

/// Maps each run of bytes within the texts to the first token that has exactly those bytes, if any does.
type Spellings<'t> = HashMap<&'t [u8], Option<u32>>;

/// The bytes of each token, by id.
///
/// ```
/// let pieces: [&[u8]; 4] = [b"a", b":\n", b"a<", b"br>"];
/// let breakers = composimplex::Vocabulary::new(&pieces).dry_breakers(&["\n", "<br>"])?;
/// assert_eq!(breakers, [vec![1], vec![2, 3]]);
/// # Ok::<(), composimplex::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pieces: &'a [&'a [u8]],
    tokenizer: Option<&'a Tokenizer<'a>>,
}

impl<'a> Vocabulary<'a> {
    /// Takes each token's bytes as they would be printed.
    pub fn new(pieces: &'a [&'a [u8]]) -> Self {
        Self { pieces, tokenizer: None }
    }

    /// Turns bytes into token ids, with no special token added, for the rest of a breaker that a token
    /// starts, and for a bias on text. Without one, a breaker takes the longest pieces, and a biased text
    /// must be one piece.
    pub fn tokenizer(self, tokenizer: &'a Tokenizer<'a>) -> Self {
        Self { tokenizer: Some(tokenizer), ..self }
    }

    /// The value for a config's `dry.breakers`, as llama.cpp makes it: each token that holds one of
    /// the texts, and each that ends in the start of one, followed by the tokens of the rest.
    ///
    /// It takes up to 64 texts, and reads the first 40 bytes of each. Breakers of over 80,000 tokens in all
    /// come packed, so that they still fit in a config: see docs/samplers.md.
    pub fn dry_breakers(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>, Error> {
        headroom::require(self.memory_for_breakers(texts))?;
        Ok(self.breakers(texts)?)
    }

    /// The most memory that making these breakers, and reading or writing them, can take.
    pub(super) fn memory_for_breakers(&self, texts: &[impl AsRef<str>]) -> usize {
        const FIXED: usize = 4 << 10;
        const FOR_EACH_LISTED_TOKEN: usize = 512;
        const FOR_EACH_PACKED_HEAD: usize = 128;
        const FOR_EACH_SPELLING: usize = 64;
        // A token heads at most one breaker for each byte of a text.
        let bytes =
            texts.iter().take(MAX_TEXTS).map(|text| text.as_ref().len().min(MAX_TEXT_BYTES));
        let bytes: usize = bytes.sum();
        let of_one_head = bytes * (1 + MAX_TAIL_TOKENS);
        let listed = of_one_head.saturating_mul(self.len()).min(MAX_LISTED_TOKENS);
        // Each byte may add a place to the finder, and starts fewer spellings than a text has bytes.
        let for_each_byte = TextFinder::BYTES_FOR_EACH_PLACE + FOR_EACH_SPELLING * MAX_TEXT_BYTES;
        FIXED
            + for_each_byte * bytes
            + FOR_EACH_LISTED_TOKEN * listed
            + FOR_EACH_PACKED_HEAD * self.len().min(MAX_VOCAB)
    }

    pub(crate) fn len(&self) -> usize {
        self.pieces.len()
    }

    pub(super) fn breakers(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>, Fault> {
        if self.len() == 0 || self.len() > MAX_VOCAB {
            return Err(Fault::Vocab(self.len()));
        }
        if texts.len() > MAX_TEXTS {
            return Err(Fault::Config(format!(
                "there are {} DRY breakers; the limit is {MAX_TEXTS}",
                texts.len()
            )));
        }
        let texts = Vec::from_iter(texts.iter().filter(|text| !text.is_empty()));
        let cut = Vec::from_iter(
            texts.iter().map(|text| &text.as_bytes()[..text.len().min(MAX_TEXT_BYTES)]),
        );
        let spellings =
            if self.tokenizer.is_none() { self.spellings(&cut) } else { HashMap::new() };
        let mut tails = Vec::new();
        for (text, bytes) in texts.iter().zip(&cut) {
            tails.push(self.tails(bytes, &spellings).map_err(|reason| {
                Fault::Callback(format!(
                    "the tokenizer failed on the DRY breaker {}: {reason}",
                    quoted(text)
                ))
            })?);
        }
        let (mut breakers, mut of_heads) = (BreakerSet::default(), Vec::<&[u32]>::new());
        for (found, heads) in self.heads(&cut) {
            of_heads.clear();
            of_heads.extend(found.holds_one.then_some(&[][..]));
            for (length, started) in found.started {
                let started = tails.iter().enumerate().filter(|(text, _)| started >> text & 1 == 1);
                of_heads.extend(started.filter_map(|(_, tails)| tails[length].as_deref()));
            }
            breakers.add(heads, &mut of_heads)?;
        }
        Ok(breakers.entries())
    }

    /// The tokens that hold or start any of `texts`. Thousands of them do so in just the same way.
    fn heads(&self, texts: &[&[u8]]) -> HashMap<Found, Vec<u32>> {
        let (finder, mut found) = (TextFinder::new(texts), Found::default());
        let mut heads = HashMap::<_, Vec<u32>>::new();
        for (token, piece) in (0..).zip(self.pieces) {
            finder.find(piece, &mut found);
            if !found.holds_one && found.started.is_empty() {
                continue;
            }
            match heads.get_mut(&found) {
                Some(alike) => alike.push(token),
                None => drop(heads.insert(found.clone(), vec![token])),
            }
        }
        heads
    }

    /// The tokens of each text that has a bias.
    pub(super) fn spell(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>, Fault> {
        let Some(tokenizer) = self.tokenizer else { return self.as_pieces(texts) };
        let spell = |text: &&str| {
            self.tokenize(tokenizer, text.as_bytes()).map_err(|reason| {
                Fault::Callback(format!(
                    "the tokenizer failed on the biased text {}: {reason}",
                    quoted(text)
                ))
            })
        };
        texts.iter().map(spell).collect()
    }

    /// Without a tokenizer, takes each text as the one token that has its bytes. It refuses any other text,
    /// which only the model's tokenizer could split.
    fn as_pieces(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>, Fault> {
        let mut tokens: HashMap<_, _> =
            texts.iter().map(|text| (text.as_bytes(), Vec::new())).collect();
        for (token, piece) in (0..).zip(self.pieces) {
            if let Some(found) = tokens.get_mut(piece).filter(|found| found.len() < 2) {
                found.push(token);
            }
        }
        let only_token = |text: &&str| match tokens[text.as_bytes()][..] {
            [token] => Ok(vec![token]),
            _ => Err(Fault::Config(format!(
                "cannot honour logit_bias for {}, which is not exactly one token's text: give the \
                 vocabulary its tokenizer, or give token ids",
                quoted(text)
            ))),
        };
        texts.iter().map(only_token).collect()
    }

    fn tokenize(&self, tokenizer: &Tokenizer<'_>, text: &[u8]) -> Result<Vec<u32>, Reason> {
        let tokens = tokenizer(text)?;
        if tokens.iter().any(|&token| token as usize >= self.len()) {
            return Err("it gave an id outside the vocabulary".into());
        }
        Ok(tokens)
    }

    /// For each place inside `text`, the tokens of the text from there on, if any can spell it.
    fn tails(&self, text: &[u8], spellings: &Spellings) -> Result<Vec<Option<Vec<u32>>>, Reason> {
        let longest_piece = |start: usize| {
            (start + 1..=text.len())
                .rev()
                .find_map(|end| Some(((*spellings.get(&text[start..end])?)?, end)))
        };
        let longest = Vec::from_iter((0..text.len()).map(longest_piece));
        let mut tails = vec![None];
        for start in 1..text.len() {
            let (mut tail, mut end) = (Vec::new(), start);
            if let Some(tokenizer) = self.tokenizer {
                tail = self.tokenize(tokenizer, &text[start..])?;
                end = text.len();
            }
            while let Some(&Some((token, next))) = longest.get(end) {
                tail.push(token);
                end = next;
            }
            tail.truncate(MAX_TAIL_TOKENS);
            tails.push((end == text.len()).then_some(tail));
        }
        Ok(tails)
    }

    fn spellings<'t>(&self, texts: &[&'t [u8]]) -> Spellings<'t> {
        let mut spellings = Spellings::new();
        for text in texts {
            for start in 1..text.len() {
                spellings.extend((start + 1..=text.len()).map(|end| (&text[start..end], None)));
            }
        }
        for (token, &piece) in (0..).zip(self.pieces) {
            if let Some(first) = spellings.get_mut(piece) {
                first.get_or_insert(token);
            }
        }
        spellings
    }
}

impl fmt::Debug for Vocabulary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Vocabulary").field("len", &self.len()).finish_non_exhaustive()
    }
}

pub(crate) fn sequences_value(sequences: &[Vec<u32>]) -> Value {
    let id = |&token: &u32| Value::Number(token.into());
    Value::List(
        sequences.iter().map(|tokens| Value::List(tokens.iter().map(id).collect())).collect(),
    )
}
