//! Says how a row differs from a snapshot's text.

use std::fmt::Write;

use super::listing::{ROUNDING, mass, probability_of};
use super::parse::Expected;
use super::row::Snapshot;
use crate::error::{Error, Fault, with_capacity};
use crate::heapsort::heapsort_by;

/// As many as always fit in a `csx_error`.
const DIFFERENCES_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Listed(u32),
    /// A token that the text leaves out, and so holds to at most its least likely one.
    Unlisted(u32),
    Rest,
}

#[derive(Clone, Copy)]
struct Difference {
    subject: Subject,
    found: f64,
    expected: f64,
}

impl Difference {
    fn size(&self) -> f64 {
        match self.subject {
            Subject::Unlisted(_) => self.found - self.expected,
            Subject::Listed(_) | Subject::Rest => (self.found - self.expected).abs(),
        }
    }
}

impl Snapshot {
    /// Checks the row against a text from [`render`](Self::render).
    ///
    /// Each probability in the text, and its `rest`, must be within `tolerance` of the row's, beyond
    /// the text's own rounding. No token that it leaves out may be likelier than its least likely one.
    /// Otherwise the error is [`SnapshotDiffers`](crate::ErrorKind::SnapshotDiffers), and names the
    /// largest differences.
    pub fn compare(&self, snapshot: &str, tolerance: f64) -> Result<(), Error> {
        if !(0.0..1.0).contains(&tolerance) {
            return Err(Fault::Argument("tolerance must be at least 0, and below 1").into());
        }
        let expected = Expected::parse(snapshot)?;
        // The margin is for the rounding of this sum itself.
        let allowed = tolerance + (ROUNDING + 1e-6) / f64::from(10u32.pow(expected.digits as u32));
        let too_large = self.differences(&expected).filter(|each| each.size() > allowed);
        let mut differences = with_capacity(too_large.clone().count())?;
        differences.extend(too_large);
        if differences.is_empty() {
            return Ok(());
        }
        heapsort_by(&mut differences, |a, b| {
            b.size().total_cmp(&a.size()).then(a.subject.cmp(&b.subject))
        });
        let mut report = String::new();
        report.try_reserve_exact(512).map_err(Fault::from)?;
        describe(&differences, expected.digits, &mut report).expect("a string takes any text");
        Err(Fault::SnapshotDiffers(report).into())
    }

    fn differences(&self, text: &Expected) -> impl Iterator<Item = Difference> + Clone {
        let listed = text.tokens.iter().map(|&(id, expected)| {
            let found = probability_of(&self.tokens, id).unwrap_or(0.0);
            Difference { subject: Subject::Listed(id), found, expected }
        });
        let left_out =
            self.tokens.iter().filter(|(id, _)| probability_of(&text.tokens, *id).is_none());
        let rest = Difference {
            subject: Subject::Rest,
            found: mass(left_out.clone()),
            expected: text.rest,
        };
        let least = text.tokens.iter().map(|token| token.1).min_by(f64::total_cmp).unwrap_or(0.0);
        let unlisted = left_out.map(move |&(id, found)| Difference {
            subject: Subject::Unlisted(id),
            found,
            expected: least,
        });
        listed.chain(unlisted).chain([rest])
    }
}

fn describe(differences: &[Difference], digits: usize, out: &mut String) -> std::fmt::Result {
    for (index, each) in differences.iter().take(DIFFERENCES_SHOWN).enumerate() {
        let Difference { subject, found, expected } = each;
        out.push_str(if index > 0 { "; " } else { "" });
        match subject {
            Subject::Listed(id) => {
                write!(out, "token {id} has {found:.digits$}, not {expected:.digits$}")
            }
            Subject::Unlisted(id) => {
                write!(out, "token {id} has {found:.digits$}, and is not listed")
            }
            Subject::Rest => write!(out, "the rest has {found:.digits$}, not {expected:.digits$}"),
        }?;
    }
    if differences.len() > DIFFERENCES_SHOWN {
        write!(out, "; and {} more", differences.len() - DIFFERENCES_SHOWN)?;
    }
    Ok(())
}
