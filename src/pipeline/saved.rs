//! A sequence as bytes that every later release reads, on any system.
//!
//! Numbers are little-endian. Both formats start with 64-bit words, the first of which is the bytes `csxseq`
//! and the format's number in 16 bits. The tokens follow in 32 bits each. Format 2 is the one that is written,
//! and ends in the CRC-32 of all that comes before.
//!
//! | Format | Its words after the first |
//! |---|---|
//! | 1 | the seed, the number of tokens, the prompt's length, the previewed token, a member, feedback, and the previewed member and feedback |
//! | 2 | the number of tokens, how many are settled, a course, feedback, the previewed token, member and feedback, and the journals of courses and of feedback |
//!
//! | Part | Words |
//! |---|---|
//! | a prompt's length | all ones while the prompt is open |
//! | a previewed token | all ones if no row was solved, and one less if none drew a token |
//! | a member | the group's size (0 for none), and the index, point, width and tokens chosen |
//! | feedback | its sampler's `SAVED_AS` in `stateful/` (0 for none), and its two numbers |
//! | a course | the seed, the key, the step's offset, the prompt's length, the tokens forgotten, the output among those, and a member |
//! | a journal | its length, and then each entry's place and value |

use super::draw_state::DrawState;
use super::journal::{Entry, Journal};
use super::recipe::Recipe;
use super::sequence::{Course, SequenceState, require_tokens};
use crate::error::{Fault, with_capacity};
use crate::limits::{MAX_SAMPLES, MAX_VOCAB};
use crate::output::Member;
use crate::stateful::Feedback;

const FORMAT_1: u64 = u64::from_le_bytes(*b"csxseq\x01\x00");
const FORMAT_2: u64 = u64::from_le_bytes(*b"csxseq\x02\x00");
static CRC_32: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
const NONE: u64 = u64::MAX;
const NO_TOKEN: u64 = u64::MAX - 1;

const UNREADABLE: Fault =
    Fault::Argument("the saved sampler is damaged, or comes from a later release");

impl SequenceState {
    pub fn saved_len(&self, recipe: &Recipe) -> usize {
        let mut words = 0;
        self.write_words(recipe, &mut |some| words += some.len());
        words * size_of::<u64>() + (self.tokens.len() + 1) * size_of::<u32>()
    }

    /// `out` has [`Self::saved_len`] bytes.
    pub fn save_into(&self, recipe: &Recipe, out: &mut [u8]) {
        let (body, checksum) = out.split_last_chunk_mut().expect("the length counts the checksum");
        let (head, tokens) = body.split_at_mut(body.len() - size_of_val(&self.tokens[..]));
        let mut slots = head.as_chunks_mut().0.iter_mut();
        self.write_words(recipe, &mut |words| {
            words.iter().zip(&mut slots).for_each(|(word, slot)| *slot = word.to_le_bytes());
        });
        for (slot, token) in tokens.as_chunks_mut().0.iter_mut().zip(&self.tokens) {
            *slot = token.to_le_bytes();
        }
        *checksum = CRC_32.checksum(body).to_le_bytes();
    }

    /// Hands every 64-bit word of format 2 to `write`, in order.
    fn write_words(&self, recipe: &Recipe, write: &mut dyn FnMut(&[u64])) {
        // A preview is left out if accepting cannot depend on it, under this decoder or a later one.
        let matters =
            self.moves_by_draws(recipe) || self.is_member() || self.course.prompt_len.is_none();
        let seen = Some(self.preview.seen()).filter(|seen| matters && seen.is_solved);
        let latest = seen.as_ref().and_then(|seen| seen.latest);
        let previewed = latest.map_or(self.state(), |draw| draw.state);

        write(&[FORMAT_2, self.tokens.len() as u64, self.settled as u64]);
        write_course(&self.course, write);
        write_feedback(&self.feedback, write);
        write(&[seen.map_or(NONE, |_| latest.map_or(NO_TOKEN, |draw| draw.token.into()))]);
        write_member(previewed.member, write);
        write_feedback(&previewed.feedback, write);
        write_journal(&self.courses, write_course, write);
        write_journal(&self.feedbacks, write_feedback, write);
    }

    pub fn load(recipe: &Recipe, saved: &[u8]) -> Result<Self, Fault> {
        let mut reader = Reader { rest: saved, recipe };
        let mut sequence = Self::new(recipe, 0, None);
        let (count, token) = match reader.word()? {
            FORMAT_1 => reader.head_1(&mut sequence)?,
            FORMAT_2 => {
                let (rest, checksum) = reader.rest.split_last_chunk().ok_or(UNREADABLE)?;
                require(CRC_32.checksum(&saved[..saved.len() - 4]).to_le_bytes() == *checksum)?;
                reader.rest = rest;
                reader.head_2(&mut sequence)?
            }
            _ => return Err(UNREADABLE),
        };
        let state = DrawState { member: reader.member()?, feedback: reader.feedback()? };
        if saved.starts_with(&FORMAT_2.to_le_bytes()) {
            sequence.courses = reader.journal(sequence.settled, count, Reader::course)?;
            sequence.feedbacks = reader.journal(sequence.settled, count, Reader::feedback)?;
        }

        let (tokens, spare) = reader.rest.as_chunks();
        require(tokens.len() == count && spare.is_empty() && sequence.settled <= count)?;
        require(sequence.course.prompt_len <= Some(count))?;
        require(!(MAX_VOCAB as u64..NO_TOKEN).contains(&token))?;
        sequence.tokens = with_capacity(count)?;
        sequence.tokens.extend(tokens.iter().copied().map(u32::from_le_bytes));
        require_tokens(&sequence.tokens).map_err(|_| UNREADABLE)?;
        sequence.arrive(recipe);
        if token != NONE {
            sequence.preview(u32::try_from(token).ok(), state);
        }
        Ok(sequence)
    }
}

type Write<'w> = &'w mut dyn FnMut(&[u64]);

fn write_journal<T>(journal: &Journal<T>, write_value: fn(&T, Write<'_>), write: Write<'_>) {
    write(&[journal.0.len() as u64]);
    for entry in &journal.0 {
        write(&[entry.place as u64]);
        write_value(&entry.before, write);
    }
}

fn write_course(course: &Course, write: Write<'_>) {
    let prompt_len = course.prompt_len.map_or(NONE, |len| len as u64);
    write(&[
        course.seed,
        course.key,
        course.step_offset,
        prompt_len,
        course.forgotten as u64,
        course.forgotten_output as u64,
    ]);
    write_member(course.member, write);
}

fn write_member(member: Option<Member>, write: Write<'_>) {
    write(&member.map_or([0; 5], |Member { index, count, point, width, chosen }| {
        [count.into(), index.into(), point.to_bits(), width.to_bits(), chosen]
    }));
}

fn write_feedback(feedback: &Feedback, write: Write<'_>) {
    let (kind, [first, second]) = feedback.save();
    write(&[kind, first.to_bits(), second.to_bits()]);
}

/// Checks each part as it reads it, since format 1 has no checksum and anyone can compute format 2's.
struct Reader<'a> {
    rest: &'a [u8],
    recipe: &'a Recipe,
}

impl Reader<'_> {
    /// Reads format 1's words as far as the previewed member. Returns the number of tokens, and the previewed
    /// token's word. `head_2` does the same for format 2.
    fn head_1(&mut self, sequence: &mut SequenceState) -> Result<(usize, u64), Fault> {
        let (seed, count, prompt_len, token) =
            (self.word()?, self.length()?, self.prompt_len()?, self.word()?);
        let member = self.member()?;
        sequence.course = Course { seed, key: seed, prompt_len, member, ..Course::default() };
        sequence.feedback = self.feedback()?;
        // Format 1 has no journals, so a state that its draws have moved cannot be taken back.
        if sequence.feedback != Feedback::None || member.is_some_and(|member| member.chosen > 0) {
            sequence.settled = count;
        }
        Ok((count, token))
    }

    fn head_2(&mut self, sequence: &mut SequenceState) -> Result<(usize, u64), Fault> {
        let count = self.length()?;
        (sequence.settled, sequence.course, sequence.feedback) =
            (self.length()?, self.course()?, self.feedback()?);
        Ok((count, self.word()?))
    }

    fn journal<T: Copy>(
        &mut self,
        mut lowest_place: usize,
        tokens: usize,
        value: fn(&mut Self) -> Result<T, Fault>,
    ) -> Result<Journal<T>, Fault> {
        let count = self.length()?;
        require(count <= self.rest.len() / size_of::<u64>())?;
        let mut entries = with_capacity(count)?;
        for _ in 0..count {
            let place = self.length()?;
            require((lowest_place..tokens).contains(&place))?;
            entries.push(Entry { place, before: value(self)? });
            lowest_place = place + 1;
        }
        Ok(Journal(entries))
    }

    fn course(&mut self) -> Result<Course, Fault> {
        Ok(Course {
            seed: self.word()?,
            key: self.word()?,
            step_offset: self.word()?,
            prompt_len: self.prompt_len()?,
            forgotten: self.length()?,
            forgotten_output: self.length()?,
            member: self.member()?,
        })
    }

    fn member(&mut self) -> Result<Option<Member>, Fault> {
        let (count, index, point, width, chosen) =
            (self.word()?, self.word()?, self.number()?, self.number()?, self.word()?);
        require(index < count.max(1) && count <= MAX_SAMPLES as u64 && chosen < 1 << 63)?;
        require((0.0..1.0).contains(&point) && (0.0..=1.0).contains(&width))?;
        if count > 0 {
            self.recipe.require_ordinary_draws("a spread group")?;
        }
        Ok((count > 0).then_some(Member {
            index: index as u32,
            count: count as u32,
            point,
            width,
            chosen,
        }))
    }

    fn feedback(&mut self) -> Result<Feedback, Fault> {
        let (kind, first, second) = (self.word()?, self.number()?, self.number()?);
        require(first.abs() < 1e100)?;
        if kind != self.recipe.first_feedback().save().0 {
            return Err(Fault::Argument(
                "the saved sampler and this decoder differ in mirostat or adaptive_p",
            ));
        }
        match &self.recipe.config.settings.stateful {
            Some(stateful) => stateful.load([first, second]).ok_or(UNREADABLE),
            None => Ok(Feedback::None),
        }
    }

    fn prompt_len(&mut self) -> Result<Option<usize>, Fault> {
        Some(self.word()?).filter(|&word| word != NONE).map(length_of).transpose()
    }

    fn length(&mut self) -> Result<usize, Fault> {
        length_of(self.word()?)
    }

    fn number(&mut self) -> Result<f64, Fault> {
        self.word().map(f64::from_bits)
    }

    fn word(&mut self) -> Result<u64, Fault> {
        let (word, rest) = self.rest.split_first_chunk().ok_or(UNREADABLE)?;
        self.rest = rest;
        Ok(u64::from_le_bytes(*word))
    }
}

/// A saved length. It is bounded so that no sum of a few of them overflows.
fn length_of(word: u64) -> Result<usize, Fault> {
    usize::try_from(word).ok().filter(|&length| length <= usize::MAX / 4).ok_or(UNREADABLE)
}

fn require(holds: bool) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(UNREADABLE) }
}
