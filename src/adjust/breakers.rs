//! DRY's *breakers*: token sequences, such as a newline, across which no repeat is counted. Each is listed
//! alone or packed with others.
//!
//! A few words can make 100,000 breakers, since every token that ends in a word's first letter starts one.
//! Those share a few tails, so a *pack* stands for each of its heads followed by each of its tails. It is
//! one list of numbers, like a breaker, so every binding can carry it: [`MARK`], the first head, each later
//! head's distance from the one before, and then [`MARK`] before each tail.

use super::token_lists::{LONGEST, read_sequence, write_sequence};
use crate::heapsort::heapsort;
use crate::limits::MAX_VOCAB;
use crate::text::{self, Field, Value};

/// The lowest number that is no token id.
const MARK: u32 = MAX_VOCAB as u32;

/// Each list of sequences is sorted, and has each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Breakers {
    listed: Vec<Vec<u32>>,
    packs: Vec<Pack>,
    /// Each pack's heads with the pack's index, ascending. No token heads two packs.
    pack_of_head: Vec<(u32, usize)>,
    /// The most tokens in one breaker.
    pub longest: usize,
    /// The breakers of one token, ascending.
    pub single_tokens: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
struct Pack {
    heads: Vec<u32>,
    tails: Vec<Vec<u32>>,
}

/// The entry of `dry.breakers` for each of the ascending `heads` followed by each of the `tails`.
pub(crate) fn pack_breakers(heads: &[u32], tails: &[impl AsRef<[u32]>]) -> Vec<u32> {
    let gaps = heads.iter().scan(0, |last, &head| Some(head - std::mem::replace(last, head)));
    let tails =
        tails.iter().flat_map(|tail| [MARK].into_iter().chain(tail.as_ref().iter().copied()));
    [MARK].into_iter().chain(gaps).chain(tails).collect()
}

impl Pack {
    /// Reads a pack from the `numbers` after its first [`MARK`]. `None` if they are malformed.
    fn read(numbers: &[Value]) -> Option<Self> {
        let number = |value: &Value| {
            let number = value.as_number()?;
            (number.fract() == 0.0 && (0.0..=MARK.into()).contains(&number))
                .then_some(number as u32)
        };
        let numbers: Vec<u32> = numbers.iter().map(number).collect::<Option<_>>()?;
        let mut parts = numbers.split(|&number| number == MARK);
        let mut head = 0;
        let heads = parts.next()?.iter().map(|gap| {
            head += gap;
            (head < MARK).then_some(head)
        });
        let heads: Vec<u32> = heads.collect::<Option<_>>()?;
        let tails = sorted(parts.map(<[u32]>::to_vec).collect());
        let longest_tail = tails.iter().map(Vec::len).max()?;
        (!heads.is_empty() && longest_tail < LONGEST).then_some(Self { heads, tails })
    }
}

impl Breakers {
    pub fn read(field: &Field) -> text::Result<Self> {
        let (mut listed, mut packs) = (Vec::new(), Vec::new());
        for item in field.items().ok_or_else(|| field.refusal("a list of lists of token ids"))? {
            match item.value {
                Value::List(numbers)
                    if numbers.len() > 1 && numbers[0] == Value::Number(MARK.into()) =>
                {
                    let shape =
                        "a breaker of token ids, or a pack as docs/samplers.md describes it";
                    packs.push(Pack::read(&numbers[1..]).ok_or_else(|| item.refusal(shape))?);
                }
                _ => listed.push(read_sequence(&item)?),
            }
        }
        let heads = |(index, pack): (usize, &Pack)| {
            Vec::from_iter(pack.heads.iter().map(|&head| (head, index)))
        };
        let mut pack_of_head = Vec::from_iter(packs.iter().enumerate().flat_map(heads));
        heapsort(&mut pack_of_head);
        if let Some(pair) = pack_of_head.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("{} packs the head {} twice", field.path, pair[0].0));
        }
        let packed = packs.iter().flat_map(|pack| &pack.tails).map(|tail| 1 + tail.len());
        let longest = listed.iter().map(Vec::len).chain(packed).max().unwrap_or(0);
        let whole = packs.iter().filter(|pack| pack.tails[0].is_empty()).map(|pack| &pack.heads);
        let single = listed.iter().filter(|breaker| breaker.len() == 1).chain(whole);
        let mut single_tokens = Vec::from_iter(single.flatten().copied());
        single_tokens.sort_unstable();
        Ok(Self { listed: sorted(listed), packs, pack_of_head, longest, single_tokens })
    }

    pub fn write(&self) -> Value {
        let listed = self.listed.iter().map(|breaker| write_sequence(breaker));
        let packs =
            self.packs.iter().map(|pack| write_sequence(&pack_breakers(&pack.heads, &pack.tails)));
        Value::List(listed.chain(packs).collect())
    }

    pub fn values_written(&self) -> usize {
        let tails = self.packs.iter().flat_map(|pack| &pack.tails);
        self.pack_of_head.len()
            + self.listed.iter().chain(tails).map(|tokens| 1 + tokens.len()).sum::<usize>()
    }

    pub fn highest_token(&self) -> Option<u32> {
        let packed = self.packs.iter().flat_map(|pack| pack.tails.iter().chain([&pack.heads]));
        self.listed.iter().chain(packed).flatten().copied().max()
    }

    /// The most tokens that [`Self::longest_at`] compares. It makes two searches at each place.
    pub fn most_compared(&self) -> u64 {
        let searches = |among: usize| 2 * u64::from(usize::BITS - among.leading_zeros());
        let tails = self.packs.iter().map(|pack| pack.tails.len()).max().unwrap_or(0);
        searches(self.pack_of_head.len())
            + self.longest as u64 * (searches(self.listed.len()) + searches(tails))
    }

    /// The length of the longest breaker that `tokens` start with.
    pub fn longest_at<'t>(
        &self,
        mut tokens: impl Iterator<Item = &'t u32> + Clone,
    ) -> Option<usize> {
        let listed = longest_match(&self.listed, tokens.clone());
        let head = tokens.next()?;
        let Ok(found) = self.pack_of_head.binary_search_by_key(head, |&(head, _)| head) else {
            return listed;
        };
        let tail = longest_match(&self.packs[self.pack_of_head[found].1].tails, tokens);
        listed.max(tail.map(|tail| 1 + tail))
    }
}

fn sorted(mut sequences: Vec<Vec<u32>>) -> Vec<Vec<u32>> {
    heapsort(&mut sequences);
    sequences.dedup();
    sequences
}

/// The length of the longest of the sorted sequences in `matching` that `tokens` start with.
fn longest_match<'t>(
    mut matching: &[Vec<u32>],
    tokens: impl Iterator<Item = &'t u32>,
) -> Option<usize> {
    let mut longest = matching.first()?.is_empty().then_some(0);
    for (place, token) in tokens.enumerate() {
        matching = &matching[matching.partition_point(|each| each.get(place) < Some(token))..];
        matching = &matching[..matching.partition_point(|each| each.get(place) == Some(token))];
        match matching.first() {
            Some(each) if each.len() == place + 1 => longest = Some(each.len()),
            Some(_) => {}
            None => break,
        }
    }
    longest
}
