//! A sequence as bytes that every later release reads, on any system.
//!
//! Format 1 is little-endian 64-bit words, and then each token in 32 bits:
//!
//! | Words | Hold |
//! |---|---|
//! | 1 | the bytes `csxseq`, and the format's number in 16 bits |
//! | 3 | the seed, the number of tokens, and the prompt's length (all ones while it is open) |
//! | 1 | the pending row's token (all ones if there is no such row, and one less if it has no token) |
//! | 8 + 8 | the draw state, and the pending row's |
//!
//! A draw state is the group's size (0 for none), the member's index, point, width and tokens chosen,
//! and then the kind of feedback (0 for none, 1 for Mirostat, 2 for adaptive-p) and its two numbers.

use std::sync::Mutex;

use super::recipe::Recipe;
use super::sequence::{DrawState, Feedback, Pending, SequenceState, require_tokens};
use crate::error::{Fault, with_capacity};
use crate::host::pool::lock;
use crate::limits::{MAX_SAMPLES, MAX_VOCAB};
use crate::output::{Member, Recent};

const FORMAT: u64 = u64::from_le_bytes(*b"csxseq\x01\x00");
const STATE_WORDS: usize = 8;
const HEAD_WORDS: usize = 5 + 2 * STATE_WORDS;
const NONE: u64 = u64::MAX;
const NO_TOKEN: u64 = u64::MAX - 1;

const UNREADABLE: Fault =
    Fault::Argument("the saved sampler is damaged, or comes from a later release");

impl SequenceState {
    pub fn saved_len(&self) -> usize {
        HEAD_WORDS * size_of::<u64>() + size_of_val(&self.tokens[..])
    }

    /// `out` has [`Self::saved_len`] bytes.
    pub fn save_into(&self, out: &mut [u8]) {
        let pending = *lock(&self.pending);
        let prompt_len = self.prompt_len.map_or(NONE, |len| len as u64);
        let token = pending.map_or(NONE, |pending| pending.token.map_or(NO_TOKEN, u64::from));
        let states =
            [self.state, pending.map_or(self.state, |pending| pending.state)].map(to_words);
        let words = [FORMAT, self.seed, self.tokens.len() as u64, prompt_len, token];
        let head = words.iter().chain(states.as_flattened()).flat_map(|word| word.to_le_bytes());
        let bytes = head.chain(self.tokens.iter().flat_map(|token| token.to_le_bytes()));
        out.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
    }

    pub fn load(recipe: &Recipe, saved: &[u8]) -> Result<Self, Fault> {
        let (head, body) =
            saved.split_at_checked(HEAD_WORDS * size_of::<u64>()).ok_or(UNREADABLE)?;
        let word = |index: usize| u64::from_le_bytes(head.as_chunks().0[index]);
        let [format, seed, count, prompt_len, token] = std::array::from_fn(word);
        let (body, spare) = body.as_chunks();
        let is_whole = format == FORMAT && count == body.len() as u64 && spare.is_empty();
        if !is_whole
            || (count + 1..NONE).contains(&prompt_len)
            || (MAX_VOCAB as u64..NO_TOKEN).contains(&token)
        {
            return Err(UNREADABLE);
        }
        let mut tokens = with_capacity(body.len())?;
        tokens.extend(body.iter().copied().map(u32::from_le_bytes));
        require_tokens(&tokens).map_err(|_| UNREADABLE)?;

        let state_at =
            |first: usize| from_words(recipe, std::array::from_fn(|index| word(first + index)));
        let pending =
            Pending { token: u32::try_from(token).ok(), state: state_at(5 + STATE_WORDS)? };
        let mut sequence = Self {
            tokens,
            prompt_len: (prompt_len != NONE).then_some(prompt_len as usize),
            state: state_at(5)?,
            ..Self::new(recipe, seed, None)
        };
        sequence.append(recipe, &[]);
        Ok(Self { pending: Mutex::new((token != NONE).then_some(pending)), ..sequence })
    }
}

fn to_words(state: DrawState) -> [u64; STATE_WORDS] {
    let [count, index, point, width, chosen] = state.member.map_or([0; 5], |member| {
        [
            member.count.into(),
            member.index.into(),
            member.point.to_bits(),
            member.width.to_bits(),
            member.chosen,
        ]
    });
    let (kind, numbers) = match state.feedback {
        Feedback::None => (0, [0.0; 2]),
        Feedback::Mirostat { limit } => (1, [limit, 0.0]),
        Feedback::AdaptiveP(Recent { sum, weight }) => (2, [sum, weight]),
    };
    [count, index, point, width, chosen, kind, numbers[0].to_bits(), numbers[1].to_bits()]
}

fn from_words(recipe: &Recipe, words: [u64; STATE_WORDS]) -> Result<DrawState, Fault> {
    let [count, index, point, width, chosen, kind, first, second] = words;
    let [point, width, first, second] = [point, width, first, second].map(f64::from_bits);
    let feedback = match (kind, Feedback::first(recipe)) {
        (0, Feedback::None) => Feedback::None,
        (1, Feedback::Mirostat { .. }) => Feedback::Mirostat { limit: first },
        (2, Feedback::AdaptiveP(_)) => Feedback::AdaptiveP(Recent { sum: first, weight: second }),
        _ => {
            return Err(Fault::Argument(
                "the saved sampler and this decoder differ in mirostat or adaptive_p",
            ));
        }
    };
    let is_sound = index < count.max(1)
        && count <= MAX_SAMPLES as u64
        && (0.0..1.0).contains(&point)
        && (0.0..=1.0).contains(&width)
        && chosen < 1 << 63
        && first.abs() < 1e100
        && (kind != 2 || (1.0..1e100).contains(&second));
    if !is_sound {
        return Err(UNREADABLE);
    }
    let member = (count > 0).then_some(Member {
        index: index as u32,
        count: count as u32,
        point,
        width,
        chosen,
    });
    Ok(DrawState { member, feedback })
}
