//! The best continuations of all the beams of a search. Each row offers only the tokens that can still
//! get on the list, so a step's time and memory follow the width, and not its square.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Mutex;

use super::distribution::Distribution;
use super::random::Stream;
use crate::error::{Fault, with_capacity};
use crate::host::pool::lock;
use crate::row::{List, Tokens};
use crate::scratch::Arena;
use crate::select::halfway_in_bits;
use crate::simd::Simd;

/// The beam that a row continues.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parent {
    pub index: u32,
    pub log_prob: f64,
    pub perturbed: Option<Perturbed>,
}

/// A beam of a stochastic search (Kool et al., 2019).
///
/// Add independent Gumbel noise to the log-probability of every whole sequence. The K largest sums are
/// then a sample without replacement. A beam's `key` is the largest such sum among the sequences that
/// start with it, so keeping the K best keys at each step finds them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Perturbed {
    pub key: f64,
    /// The beam's random numbers. They depend on its tokens alone, so a wider search finds the same sequences
    /// and more.
    stream: Stream,
}

impl Perturbed {
    /// The places in a beam's stream. After them come two for each token: its noise, and its own stream.
    const OWN_NOISE: u64 = 0;
    const HEIR: u64 = 1;

    pub fn root(seed: u64) -> Self {
        let stream = Stream::search(seed);
        Self { key: -libm::log(exponential(stream.uniform(Self::OWN_NOISE))), stream }
    }

    pub fn child(&self, proposal: &Proposal) -> Self {
        Self { key: proposal.key, stream: self.stream.branch(2 * u64::from(proposal.token) + 3) }
    }

    #[inline]
    fn uniform_for(&self, token: u32) -> f64 {
        self.stream.uniform(2 * u64::from(token) + 2)
    }
}

/// No exponential variate is smaller, which bounds the Gumbel noise by 37.5.
const LEAST_EXPONENTIAL: f64 = f64::EPSILON / 4.0;

/// An exponential variate, which is at least `uniform`. Minus its logarithm is Gumbel noise.
fn exponential(uniform: f64) -> f64 {
    (-libm::log1p(-uniform)).max(LEAST_EXPONENTIAL)
}

/// A beam and one more token. Proposals sort best first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proposal {
    /// What it is ranked by: `log_prob`, or a stochastic search's perturbed one.
    pub key: f64,
    pub log_prob: f64,
    pub parent: u32,
    pub token: u32,
    /// Breaks ties between a parent's children.
    rank: u32,
}

impl Ord for Proposal {
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .key
            .total_cmp(&self.key)
            .then((self.parent, self.rank).cmp(&(other.parent, other.rank)))
    }
}

impl PartialOrd for Proposal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Proposal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Proposal {}

/// The best `width` proposals so far. The result does not depend on the order of the rows.
#[derive(Debug)]
pub(crate) struct Shortlist<'a> {
    width: usize,
    /// Ascending. A proposal of one of these tokens goes in a heap of its own, so that it displaces no beam
    /// that goes on.
    end_tokens: &'a [u32],
    /// The proposals that go on, and those that end. Each heap has its worst on top.
    heaps: Mutex<[BinaryHeap<Proposal>; 2]>,
}

impl<'a> Shortlist<'a> {
    pub fn new(width: usize, end_tokens: &'a [u32]) -> Result<Self, Fault> {
        let heaps = [with_capacity(width)?.into(), with_capacity(width)?.into()];
        Ok(Self { width, end_tokens, heaps: Mutex::new(heaps) })
    }

    /// Best first.
    pub fn into_sorted(self) -> Result<Vec<Proposal>, Fault> {
        let mut proposals = with_capacity(2 * self.width)?;
        proposals.extend(lock(&self.heaps).iter().flatten());
        Ok(BinaryHeap::from(proposals).into_sorted_vec())
    }

    /// The worst proposal on a full list, which a new one has to beat. `None` while there is room.
    fn last(&self) -> Option<Proposal> {
        let [going, _] = &*lock(&self.heaps);
        going.peek().copied().filter(|_| going.len() == self.width)
    }

    fn offer(&self, proposal: Proposal) {
        let ends = self.end_tokens.binary_search(&proposal.token).is_ok();
        let heap = &mut lock(&self.heaps)[usize::from(ends)];
        if heap.len() < self.width {
            heap.push(proposal);
        } else if let Some(mut worst) = heap.peek_mut().filter(|worst| proposal < **worst) {
            *worst = proposal;
        }
    }
}

impl<'r, 'a: 'r> Distribution<'r, 'a> {
    /// Offers the continuations of `parent`. With `allowed`, an ordinary search offers only those tokens, whose
    /// scores must be the same as in this distribution.
    pub fn propose<S: Simd>(
        &self,
        simd: S,
        shortlist: &Shortlist<'_>,
        parent: Parent,
        allowed: Option<Tokens<'r, 'a>>,
        arena: Arena<'_>,
    ) {
        if let Some(perturbed) = parent.perturbed {
            return self.propose_perturbed(simd, shortlist, parent, perturbed, arena);
        }
        let ranked = Self { scores: allowed.unwrap_or(self.scores), ..*self };
        // Offer enough tokens that `width` remain even if every end token is among them.
        let mut limit = shortlist.width + shortlist.end_tokens.len();
        let proposal = |rank: usize, token, log_prob: f32| {
            let log_prob = parent.log_prob + f64::from(log_prob);
            Proposal { key: log_prob, log_prob, parent: parent.index, token, rank: rank as u32 }
        };
        if let Some(last) = shortlist.last() {
            // The floor is exact, or each of many tied rows would offer a whole width in vain.
            let floor = lowest_passing(|score| proposal(0, 0, self.to_log_prob.of(score)) < last);
            limit = limit.min(ranked.scores.values().count_reaching(simd, floor));
        }
        ranked.best(simd, limit, arena, &mut |rank, token, log_prob| {
            shortlist.offer(proposal(rank, token, log_prob));
        });
    }

    /// One child, the *heir*, holds the parent's best sequence and so has its key. Which one is an
    /// ordinary draw. Each other's key is a Gumbel variate g, conditioned to lie below the parent's G:
    /// −ln(e^−G + e^−g). That is taken without forming either power, which could overflow.
    fn propose_perturbed<S: Simd>(
        &self,
        simd: S,
        shortlist: &Shortlist<'_>,
        parent: Parent,
        perturbed: Perturbed,
        mut arena: Arena<'_>,
    ) {
        let offer = |token, rank, key, log_prob| {
            shortlist.offer(Proposal { key, log_prob, parent: parent.index, token, rank });
            // A child gets on the list only if ln(its exponential variate) < its ln q + this.
            let floor = widened(shortlist.last().map_or(f64::NEG_INFINITY, |last| last.key));
            parent.log_prob - floor + libm::log(-libm::expm1((floor - perturbed.key).min(0.0)))
        };
        let heir = self.draw(simd, perturbed.stream.uniform(Perturbed::HEIR)).token;
        let mut room =
            offer(heir, 0, perturbed.key, parent.log_prob + f64::from(self.log_prob(simd, heir)));

        let values = self.scores.values();
        let mut list = List::new(values.capacity(), &mut arena);
        values.collect(
            simd,
            self.to_log_prob.floor_for(libm::log(LEAST_EXPONENTIAL) - room),
            &mut list,
        );
        self.scores.positions_to_ids(&mut list);
        for (&token, &score) in list.positions[..list.len].iter().zip(&*list.logits) {
            let (uniform, ln_q) =
                (perturbed.uniform_for(token), f64::from(self.to_log_prob.of(score)));
            // The exponent alone bounds the logarithm, which spares nearly every token from taking one.
            let exponent = (uniform.to_bits() >> 52) as f64 - 1023.0;
            if exponent * std::f64::consts::LN_2 < ln_q + room && token != heir {
                let log_prob = parent.log_prob + ln_q;
                let free = log_prob - libm::log(exponential(uniform));
                let key =
                    free.min(perturbed.key) - libm::log1p(libm::exp(-(free - perturbed.key).abs()));
                room = offer(token, token + 1, key, log_prob);
            }
        }
    }
}

/// The lowest finite score that passes a test which every higher one passes too, or else +inf.
fn lowest_passing(passes: impl Fn(f32) -> bool) -> f32 {
    let (mut failing, mut passing) = (f32::NEG_INFINITY, f32::INFINITY);
    while let Some(score) = halfway_in_bits(failing, passing) {
        (failing, passing) = if passes(score) { (failing, score) } else { (score, passing) };
    }
    passing
}

/// A floor that is lower by more than rounding can move a key, so that it never decides a tie.
fn widened(floor: f64) -> f64 {
    floor - 1e-9 * (1.0 + floor.abs())
}
