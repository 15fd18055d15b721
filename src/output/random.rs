//! Random numbers. Each is a pure function of the seed and of what it is for, so nothing depends on
//! the order of calls.

/// A SplitMix64 sequence, which can be read at any place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream(u64);

impl Stream {
    /// A seed's ordinary draws, by step. The seed is scrambled first, so that the streams of
    /// neighbouring seeds are unrelated.
    pub fn draws(seed: u64) -> Self {
        Self(split_mix(seed, 0))
    }

    /// The offset of a spread group's lattice.
    pub fn group_offset(seed: u64) -> Self {
        Self(split_mix(seed, 1)).branch(0)
    }

    /// One member's draws, by step, once it has parted from its group.
    pub fn member_draws(seed: u64, index: u32) -> Self {
        Self(split_mix(seed, 2)).branch(index.into())
    }

    /// The stream of the empty sequence, which is the root of a stochastic beam search.
    pub fn search(seed: u64) -> Self {
        Self(split_mix(seed, 3)).branch(0)
    }

    /// Whether a drafted token is accepted, by step.
    pub fn acceptances(seed: u64) -> Self {
        Self(split_mix(seed, 4)).branch(0)
    }

    /// The token that follows a draft's accepted part, by step. It has a stream of its own, since a drafter
    /// with the same seed may have used the ordinary draw at that step.
    pub fn residual_draws(seed: u64) -> Self {
        Self(split_mix(seed, 5)).branch(0)
    }

    /// The noise of `chooser: gumbel`. It branches by step.
    pub fn token_noise(seed: u64) -> Self {
        Self(split_mix(seed, 6)).branch(0)
    }

    /// The seed that takes over from `seed` when a sequence draws again at `step`.
    pub fn redrawn_seed(seed: u64, step: u64) -> u64 {
        split_mix(split_mix(seed, 7), step)
    }

    /// A new stream, which starts from this one's number at `place`. Use that number for nothing else.
    pub fn branch(self, place: u64) -> Self {
        Self(split_mix(self.0, place))
    }

    /// 53 random bits in [0, 1).
    #[inline]
    pub fn uniform(self, place: u64) -> f64 {
        uniform_of(self.bits(place))
    }

    #[inline(always)]
    pub fn bits(self, place: u64) -> u64 {
        split_mix(self.0, place)
    }

    /// SplitMix64's state before its first number.
    pub fn state(self) -> u64 {
        self.0
    }
}

/// The top 53 bits, as a number in [0, 1).
#[inline]
pub(super) fn uniform_of(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

#[inline(always)]
fn split_mix(state: u64, index: u64) -> u64 {
    let mut bits = state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_is_split_mix_64() {
        assert_eq!(split_mix(0, 0), 0xe220_a839_7b1d_cdaf);
        assert_eq!(split_mix(0, 1), 0x6e78_9e6a_a1b9_65f4);
    }
}
