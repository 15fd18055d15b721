//! A support's logits and reference distribution, as vectors of f32 or f64.

use crate::row::{BLOCK, Compact, LOWEST_LOGIT, SecondLogits, Weigher};
use crate::simd::*;

/// Settings may be any finite number. Capping their products keeps every sum finite in f64, and
/// changes nothing else: at this size, a token that is behind at all has no mass.
pub(super) const LARGEST_GAIN: f64 = 1e100;

/// A support, and the logits at which its gradient is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Support<'s, 'a> {
    /// What p and the utilities' weights are normalised over.
    pub tokens: &'s Compact<'a>,
    /// The tokens themselves, or a shorter list that starts with the best of them.
    pub entries: &'s Compact<'a>,
}

impl<'s, 'a> Support<'s, 'a> {
    pub fn whole(tokens: &'s Compact<'a>) -> Self {
        Self { tokens, entries: tokens }
    }

    pub(super) fn is_a_grid(&self) -> bool {
        self.entries.ids.len() < self.tokens.ids.len()
    }
}

/// A support's logits less the largest: x = z − max z.
#[derive(Clone, Copy)]
pub(crate) struct Shifted<'a, V> {
    logits: &'a [f32],
    max: V,
    /// How many vectors hold the support.
    pub vectors: usize,
}

impl<'a, V> Shifted<'a, V> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, support: &Compact<'a>) -> Self
    where
        V: Real<S>,
    {
        debug_assert_eq!(support.logits.len(), support.ids.len().next_multiple_of(BLOCK));
        debug_assert!(support.scanned.max.is_finite());
        let max = V::of(simd, support.scanned.max.into());
        Self { logits: support.logits, max, vectors: support.ids.len().div_ceil(V::LEN) }
    }

    /// The same tokens' logits in the second row, less the largest of those.
    #[inline(always)]
    pub fn beside<'b, S: Simd>(&self, simd: S, second: SecondLogits<'b>) -> Shifted<'b, V>
    where
        V: Real<S>,
    {
        debug_assert_eq!(second.logits.len(), self.logits.len());
        let max = V::of(simd, second.max.into());
        Shifted { logits: second.logits, max, vectors: self.vectors }
    }

    /// Vector `index`, and which of its lanes are tokens. The others hold 0.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, index: usize) -> (V, V::Mask)
    where
        V: Real<S>,
    {
        shared_at_baseline(
            simd,
            #[inline(always)]
            move || {
                let logits = V::load_f32(simd, self.logits, index);
                let is_token = logits.simd_ge(V::of(simd, LOWEST_LOGIT.into()));
                (is_token.select(logits - self.max, V::of(simd, 0.0)), is_token)
            },
        )
    }
}

/// The reference distribution p on a support.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'a, V> {
    /// The second row, if p is the softmax of that and not of the support's own logits.
    second: Option<Shifted<'a, V>>,
    gain: V,
    ln_total: V,
}

impl<'a, V> Reference<'a, V> {
    /// Gives ln p but for a constant, and costs no pass over the support.
    #[inline(always)]
    pub(super) fn unnormalised<S: Simd>(
        simd: S,
        second: Option<Shifted<'a, V>>,
        temperature: f64,
    ) -> Self
    where
        V: Real<S>,
    {
        let gain = V::of(simd, temperature.recip().min(LARGEST_GAIN));
        Self { second, gain, ln_total: V::of(simd, 0.0) }
    }

    #[inline(always)]
    pub(super) fn normalise<S: Simd>(&mut self, simd: S, tokens: &Shifted<'_, V>)
    where
        V: Real<S>,
    {
        let mut total = f64x8::splat(simd, 0.0);
        for index in 0..tokens.vectors {
            let (x, is_token) = tokens.at(simd, index);
            total = is_token.select(self.ln_weight(index, x).exp(), V::of(simd, 0.0)).add_to(total);
        }
        self.ln_total = V::of(simd, libm::log(total.reduce_sum()));
    }

    /// Normalises over all `tokens`, for a solver that runs on a grid and so has no second row. f32 is enough,
    /// since the grid's own error is far larger.
    #[inline(always)]
    pub(super) fn normalise_in_f32<S: Simd>(
        &mut self,
        simd: S,
        tokens: &Compact<'_>,
        temperature: f64,
    ) where
        V: Real<S>,
    {
        let total = Weigher::new(&tokens.scanned, temperature).total(simd, &tokens.scanned);
        self.ln_total = V::of(simd, libm::log(total));
    }

    /// ln p less its largest, for the tokens of vector `index`, whose own logits are `x`.
    #[inline(always)]
    pub fn ln_weight<S: Simd>(&self, index: usize, x: V) -> V
    where
        V: Real<S>,
    {
        self.logits(index, x) * self.gain
    }

    #[inline(always)]
    pub fn ln_p<S: Simd>(&self, index: usize, x: V) -> V
    where
        V: Real<S>,
    {
        self.logits(index, x).mul_sub(self.gain, self.ln_total)
    }

    #[inline(always)]
    fn logits<S: Simd>(&self, index: usize, x: V) -> V
    where
        V: Real<S>,
    {
        match &self.second {
            Some(second) => second.at(x.token(), index).0,
            None => x,
        }
    }
}
