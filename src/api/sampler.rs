//! One sequence.

use super::decoder::Decoder;
use super::request::Request;
use crate::error::{Error, Fault};
use crate::limits::MAX_SAMPLES;
use crate::options::Role;
use crate::pipeline::{Link, SequenceState, Task, Test, find_mask};
use crate::row::{Logit, Logits};

/// A decoder, a seed, the tokens so far, and the state of spread draws, Mirostat and adaptive-p.
///
/// [`Self::next`] draws a token and adds it, [`Self::extend`] adds tokens that it did not draw, and
/// [`Self::undo`] takes either back; only its own draws move the state. [`Self::sample`] only looks, and
/// [`Self::accept`] then adds that draw as `next` would have, or any other token as `extend` would. With state,
/// it refuses that other token if it has solved a row at this place, or a clone may have drawn the token there,
/// since the state would miss a draw.
#[derive(Clone, Debug)]
pub struct Sampler {
    pub(super) decoder: Decoder,
    pub(super) sequence: SequenceState,
}

impl Sampler {
    /// A sampler at step 0.
    pub fn new(decoder: &Decoder, seed: u64) -> Self {
        Self {
            decoder: decoder.clone(),
            sequence: SequenceState::new(decoder.recipe(), seed, None),
        }
    }

    /// Member `index` of a group of `count` (1 to 4,096) that share a seed and a prompt.
    ///
    /// Each member alone follows q. Together they repeat one another as little as that allows: a sequence
    /// of probability P appears ⌊count·P⌋ or ⌈count·P⌉ times, if all get the same logits and mask
    /// after the same tokens. Members need no contact with each other.
    pub fn spread(decoder: &Decoder, seed: u64, index: usize, count: usize) -> Result<Self, Error> {
        if !(1..=MAX_SAMPLES).contains(&count) {
            return Err(Fault::Argument("a spread group's count must be from 1 to 4096").into());
        } else if index >= count {
            return Err(Fault::Argument("a member's index must be below its group's count").into());
        }
        decoder.recipe().require_ordinary_draws("a spread group")?;
        let sequence =
            SequenceState::new(decoder.recipe(), seed, Some((index as u32, count as u32)));
        Ok(Self { decoder: decoder.clone(), sequence })
    }

    /// Chooses the next token and accepts it. A row that fails changes nothing.
    pub fn next<T: Logit>(&mut self, row: &[T]) -> Result<u32, Error> {
        self.advance(Logits::new(row)).run_for_token()
    }

    /// Starts a request that does what [`Self::next`] does, for a mask, more outputs or a place in a batch.
    pub fn advance<'a>(&'a mut self, logits: Logits<'a>) -> Request<'a> {
        let (seed, step) = self.sequence.next_draw();
        let task = Task::new(self.decoder.recipe(), logits);
        Request(Task { sequence: Link::Advances(&mut self.sequence), ..task }).token(seed, step)
    }

    /// Chooses the next token, without accepting it.
    pub fn sample<T: Logit>(&self, row: &[T]) -> Result<u32, Error> {
        self.request(Logits::new(row)).run_for_token()
    }

    /// Starts a request that does what [`Self::sample`] does, for a mask, more outputs or a place in a batch.
    pub fn request<'a>(&'a self, logits: Logits<'a>) -> Request<'a> {
        let (seed, step) = self.sequence.next_draw();
        let task = Task::new(self.decoder.recipe(), logits);
        Request(Task { sequence: Link::Reads(&self.sequence), ..task }).token(seed, step)
    }

    /// Finds a part of a grammar's mask that gives this row, at this step, the whole mask's q within the
    /// stated accuracy. Metrics and the gap then describe that part. `row` is only read.
    ///
    /// It asks `test` about few tokens, in rounds, with likelier tokens in earlier rounds. Which tokens
    /// those are may change between releases.
    ///
    /// `test` gets ascending tokens, none of them twice, and sets the flag of each that is allowed. `row` is
    /// dense, and tokens outside its own mask are not asked about. `mask` needs `vocab.div_ceil(32)` words,
    /// and gets only allowed tokens.
    pub fn find_mask(
        &self,
        row: Logits<'_>,
        mask: &mut [u32],
        mut test: impl FnMut(
            &[u32],
            &mut [bool],
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>,
    ) -> Result<(), Error> {
        self.find_mask_by(&row, mask, &mut |tokens, flags| {
            test(tokens, bytemuck::checked::cast_slice_mut(flags)).map_err(Fault::failed_test)
        })
    }

    pub(crate) fn find_mask_by(
        &self,
        row: &Logits<'_>,
        mask: &mut [u32],
        test: Test<'_>,
    ) -> Result<(), Error> {
        Ok(find_mask(self.decoder.recipe(), &self.sequence, row, test, mask)?)
    }

    /// Adds its latest draw at this place as [`Self::next`] would have, or any other token as [`Self::extend`]
    /// would. Such tokens are the prompt until it solves a row, or `extend` says where the prompt ends.
    ///
    /// A sampler with state refuses any other token if it has solved a row at this place, or a clone may have drawn
    /// the token there.
    pub fn accept(&mut self, token: u32) -> Result<(), Error> {
        Ok(self.sequence.accept(self.decoder.recipe(), token, false)?)
    }

    /// Accepts each token in turn, or none if one is refused.
    pub fn accept_all(&mut self, tokens: &[u32]) -> Result<(), Error> {
        self.accept_each(tokens, false)
    }

    pub(crate) fn accept_each(&mut self, tokens: &[u32], is_shared: bool) -> Result<(), Error> {
        let (recipe, mark) = (self.decoder.recipe(), self.sequence.mark());
        let accepted =
            tokens.iter().try_for_each(|&token| self.sequence.accept(recipe, token, is_shared));
        Ok(accepted.inspect_err(|_| self.sequence.go_back_to(&mark))?)
    }

    /// Adds tokens that it did not draw, all or none, and moves on a step for each. Spread draws,
    /// Mirostat and adaptive-p stay as they are.
    pub fn extend(&mut self, tokens: &[u32], role: Role) -> Result<(), Error> {
        Ok(self.sequence.extend(self.decoder.recipe(), tokens, role)?)
    }

    /// The tokens so far, oldest first.
    pub fn accepted(&self) -> &[u32] {
        self.sequence.tokens()
    }

    /// How many of the first tokens are the prompt.
    pub fn prompt_length(&self) -> usize {
        self.sequence.prompt_len()
    }

    /// The step of the next draw. Each token adds 1, and only [`Self::forget`] and [`Self::set_step`] make it
    /// differ from their number.
    pub fn step(&self) -> u64 {
        self.sequence.step()
    }

    /// The seed that it was last given.
    pub fn seed(&self) -> u64 {
        self.sequence.seed()
    }

    /// Takes back the last `count` tokens, in time that follows `count`. The seed, the step and the state are then
    /// what they were before it took them, and no draw waits to be accepted.
    ///
    /// It refuses to go past a forgotten token or a change of decoder.
    pub fn undo(&mut self, count: usize) -> Result<(), Error> {
        Ok(self.sequence.undo(self.decoder.recipe(), count)?)
    }

    /// Drops `count` tokens of the history from `start` on, as a context shift does. Penalties and bans no longer
    /// see them. The step and the state stay, so no random number comes twice.
    pub fn forget(&mut self, start: usize, count: usize) -> Result<(), Error> {
        Ok(self.sequence.forget(self.decoder.recipe(), start, count)?)
    }

    /// Discards the latest draw, and takes fresh random numbers for this place and all later ones. They still follow
    /// from the seed. A member of a spread group leaves its place in the group.
    pub fn redraw(&mut self) {
        self.sequence.redraw();
    }

    /// Sets the step of the next draw, for a host that numbers its draws in a way of its own.
    pub fn set_step(&mut self, step: u64) {
        self.sequence.set_step(step);
    }

    /// Decodes with `decoder` from here on. The tokens, the seed and the step stay. So does what Mirostat or
    /// adaptive-p has learnt, if its settings are the same. A member of a spread group refuses `chooser: gumbel`.
    pub fn set_decoder(&mut self, decoder: &Decoder) -> Result<(), Error> {
        if self.sequence.is_member() {
            decoder.recipe().require_ordinary_draws("a spread group")?;
        }
        self.sequence.change_decoder(self.decoder.recipe(), decoder.recipe());
        self.decoder = decoder.clone();
        Ok(())
    }

    /// Forgets the tokens and goes back to step 0. The seed, and a member's place in its group, stay.
    pub fn reset(&mut self) {
        self.sequence.reset(self.decoder.recipe());
    }

    /// Changes the seed, so that clones made after a shared prompt can go their own ways.
    pub fn set_seed(&mut self, seed: u64) {
        self.sequence.set_seed(seed);
    }

    /// All of it but the decoder, as bytes that [`Self::load`] reads on any system, in any later release.
    pub fn save(&self) -> Vec<u8> {
        let mut saved = vec![0; self.saved_len()];
        self.save_into(&mut saved);
        saved
    }

    /// A sampler that goes on where the saved one stood.
    pub fn load(decoder: &Decoder, saved: &[u8]) -> Result<Self, Error> {
        Ok(Self {
            decoder: decoder.clone(),
            sequence: SequenceState::load(decoder.recipe(), saved)?,
        })
    }

    /// As `clone`, but reports running out of memory.
    pub(crate) fn try_clone(&self) -> Result<Self, Fault> {
        Ok(Self { decoder: self.decoder.clone(), sequence: self.sequence.try_clone()? })
    }

    pub(crate) fn saved_len(&self) -> usize {
        self.sequence.saved_len(self.decoder.recipe())
    }

    pub(crate) fn save_into(&self, out: &mut [u8]) {
        self.sequence.save_into(self.decoder.recipe(), out);
    }
}
