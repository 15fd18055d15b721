//! What the GPU tells of a large answer, so that the host need not weigh its scores, or have them all.

/// A distribution's scores, block by block. It is the same whichever of them are at hand, so a draw
/// does not depend on what else was asked for.
#[derive(Default)]
pub(crate) struct Digest {
    /// The sum of the weights in each block, where the best token weighs 1.
    pub block_masses: Vec<f32>,
    /// How many tokens have a probability above 0.
    pub with_mass: usize,
    /// The blocks whose scores are at hand, ascending.
    pub held_blocks: Vec<u32>,
}

impl Digest {
    /// Where a block is among those at hand.
    pub fn place_of(&self, block: usize) -> Option<usize> {
        self.held_blocks.binary_search(&(block as u32)).ok()
    }
}
