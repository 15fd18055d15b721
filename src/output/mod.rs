//! Everything that is read off a solved distribution.

mod chooser;
mod distribution;
mod draw;
mod gumbel;
mod metrics;
mod mixture;
mod noise;
mod outlined;
mod random;
mod ranking;
mod rejection;
mod shortlist;
mod snapshot;
mod spread;
mod write;

pub(crate) use chooser::Chooser;
pub(crate) use distribution::Distribution;
pub(crate) use draw::Drawn;
pub(crate) use gumbel::GUMBEL_FOOTPRINT;
pub(crate) use metrics::METRICS_FOOTPRINT;
pub(crate) use noise::Noise;
pub(crate) use outlined::draw_from_outline;
pub(crate) use random::Stream;
pub(crate) use ranking::RANKING_FOOTPRINT;
pub(crate) use rejection::{Drafted, REJECTION_FOOTPRINT, Trial};
pub(crate) use shortlist::{Parent, Perturbed, Proposal, Shortlist};
pub use snapshot::Snapshot;
pub(crate) use spread::Member;
pub(crate) use write::{Detached, Writer};
