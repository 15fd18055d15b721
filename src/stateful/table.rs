//! Every stateful sampler.

use super::adaptive_p::AdaptiveP;
use super::kind::{Facts, StatefulType};
use super::mirostat::Mirostat;
use crate::output::Distribution;
use crate::rules::Chain;
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::text::{self, Entries, Feature, Section, Setting};

macro_rules! samplers {
    ($($sampler:ident),*) => {
        /// The settings of a config's stateful sampler. A config has at most one.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Stateful {
            $($sampler($sampler),)*
        }

        /// What a stateful sampler has learnt from one sequence's draws. Its variant is always that of the
        /// sequence's decoder.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub(crate) enum Feedback {
            #[default]
            None,
            $($sampler(<$sampler as StatefulType>::State),)*
        }

        impl Setting for Option<Stateful> {
            const KEYS: &'static [&'static str] = &[$($sampler::KEY),*];

            fn read(top: &Section) -> text::Result<Self> {
                at_most_one([$(Option::<$sampler>::read(top)?.map(Stateful::$sampler)),*])
            }

            fn write(&self, entries: &mut Entries) {
                match *self {
                    None => {}
                    $(Some(Stateful::$sampler(own)) => Some(own).write(entries),)*
                }
            }
        }

        /// Each method calls the one of the same name in [`StatefulType`].
        impl Stateful {
            pub const FOOTPRINT: Footprint = Footprint::NONE$(.or($sampler::FOOTPRINT))*;

            pub fn key(&self) -> &'static str {
                match self { $(Self::$sampler(_) => $sampler::KEY,)* }
            }

            pub fn facts(&self) -> Facts {
                match self { $(Self::$sampler(_) => $sampler::FACTS,)* }
            }

            pub fn first_state(&self) -> Feedback {
                match self { $(Self::$sampler(own) => Feedback::$sampler(own.first_state()),)* }
            }

            /// A token that could not have been drawn has a `log_prob` of −inf, and teaches nothing.
            pub fn next_state(&self, feedback: Feedback, log_prob: f32) -> Feedback {
                match (self, feedback) {
                    _ if !log_prob.is_finite() => feedback,
                    $((Self::$sampler(own), Feedback::$sampler(state)) => {
                        Feedback::$sampler(own.next_state(state, log_prob))
                    })*
                    _ => of_another_decoder(),
                }
            }

            pub fn load(&self, numbers: [f64; 2]) -> Option<Feedback> {
                match self { $(Self::$sampler(_) => $sampler::load(numbers).map(Feedback::$sampler),)* }
            }

            pub fn cut<'r, 'a: 'r, S: Simd>(
                &self,
                simd: S,
                feedback: Feedback,
                chain: &mut Chain<'r, 'a>,
                temperature: f64,
                vocab: usize,
                arena: &mut Arena<'a>,
            ) {
                match (self, feedback) {
                    $((Self::$sampler(own), Feedback::$sampler(state)) => {
                        own.cut(simd, state, chain, temperature, vocab, arena)
                    })*
                    _ => of_another_decoder(),
                }
            }

            pub fn reshape<'r, 'a: 'r, S: Simd>(
                &self,
                simd: S,
                feedback: Feedback,
                q: &Distribution<'r, 'a>,
                arena: &mut Arena<'a>,
            ) -> Distribution<'r, 'a> {
                match (self, feedback) {
                    $((Self::$sampler(own), Feedback::$sampler(state)) => own.reshape(simd, state, q, arena),)*
                    _ => of_another_decoder(),
                }
            }
        }

        impl Feedback {
            /// Its sampler's [`StatefulType::SAVED_AS`], or 0, and its numbers.
            pub fn save(self) -> (u64, [f64; 2]) {
                match self {
                    Self::None => (0, [0.0; 2]),
                    $(Self::$sampler(state) => ($sampler::SAVED_AS, $sampler::save(state)),)*
                }
            }
        }
    };
}

samplers!(Mirostat, AdaptiveP);

fn at_most_one<const N: usize>(samplers: [Option<Stateful>; N]) -> text::Result<Option<Stateful>> {
    let mut given = samplers.into_iter().flatten();
    match (given.next(), given.next()) {
        (Some(first), Some(second)) => Err(format!(
            "{} cannot stand beside {}: each would undo the other's steering",
            first.key(),
            second.key()
        )),
        (only, _) => Ok(only),
    }
}

fn of_another_decoder() -> ! {
    unreachable!("a sequence's feedback is of its own decoder's kind")
}
