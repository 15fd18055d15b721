//! No driver is trusted until it has solved a few telling problems as the CPU does. A shader compiler may
//! reorder additions, which Metal's does by default, or bring its own coarse `exp` and `log`.

use super::device::Device;
use super::job::{Failure, Job};
use super::layout::{Problem, SMALL_ROW, SOURCE, TILE};
use crate::objective::{CURVES, Coverage, DiversityGap, Mix, Objective, UtilityKind};
use crate::row::{BLOCK, Compact, List, Tokens};
use crate::scratch::Memory;
use crate::simd::{Level, Simd, dispatch};
use crate::solver::{Optimizer, Plan};

/// In L1. A sound driver is within a tenth of this.
const LARGEST_DISTANCE: f64 = 5e-5;

const ASCENT: Plan = Plan::MirrorAscent(Optimizer { steps: 20, lr: 0.3, tol: 0.0 });

/// Each with its name and its number of tokens.
const TRIALS: [(&str, Plan, u32); 5] = [
    ("mirror ascent on a small row", ASCENT, SMALL_ROW - 1),
    ("mirror ascent on a large row", ASCENT, TILE + 77),
    ("the exact solver on a small row", Plan::Exact, SMALL_ROW - 1),
    ("the exact solver on a large row", Plan::Exact, TILE + 77),
    // Each step is below the spacing of f32 around ln q, so only a compensated sum keeps it.
    (
        "a thousand tiny steps",
        Plan::MirrorAscent(Optimizer { steps: 1000, lr: 4e-8, tol: 0.0 }),
        256,
    ),
];

impl Device {
    /// Opens the fastest adapter, if it passes the trials. With `hardware_only`, a software one is refused
    /// unopened.
    pub fn open(hardware_only: bool) -> Result<Self, Failure> {
        Self::open_with(hardware_only, SOURCE)
    }

    /// As if the driver had compiled one piece of the shaders as another.
    #[cfg(test)]
    pub fn open_damaged(sound: &str, damaged: &str) -> Result<Self, Failure> {
        assert!(SOURCE.contains(sound), "{sound}");
        Self::open_with(false, &SOURCE.replace(sound, damaged))
    }

    fn open_with(hardware_only: bool, source: &str) -> Result<Self, Failure> {
        let device = Self::open_unchecked(hardware_only, source)?;
        let trials = TRIALS.iter().map(
            |&(_, plan, tokens)| dispatch!(Level::active(), simd => prepare(simd, plan, tokens)),
        );
        let (mut jobs, expected): (Vec<_>, Vec<_>) =
            trials.collect::<Option<_>>().ok_or("out of memory")?;
        device.solve(&mut jobs, 1)?;
        for ((name, ..), (job, expected)) in TRIALS.iter().zip(jobs.iter().zip(expected)) {
            let is_right = job.iterations.is_some() && error_of(job, &expected) <= LARGEST_DISTANCE;
            if !is_right {
                let adapter = device.name.to_string_lossy();
                return Err(format!("{adapter} does not give the CPU's answer for {name}").into());
            }
        }
        Ok(device)
    }
}

/// A job with every kind of term, and the CPU's ln q for it. `None` if memory runs out.
fn prepare<S: Simd>(simd: S, plan: Plan, tokens: u32) -> Option<(Job, Vec<f32>)> {
    let utilities = [
        UtilityKind::Coverage(Coverage::with_defaults(16)),
        UtilityKind::DiversityGap(DiversityGap::with_defaults(4)),
    ];
    let mix = Mix {
        logarithmic: 0.3,
        from_reference: 0.2,
        curves: [0.15; CURVES.len()],
        utilities: utilities.map(|utility| (0.2, utility)).into(),
        reads_reference: true,
        ..Mix::default()
    };
    // A reference that is nearly flat leaves every ln q far from 0, and far from the optimum.
    let objective = Objective { temperature: 1.0, base_temperature: 20.0, lambda: 1.0, mix: &mix };

    let mut memory = Memory::default();
    let arena =
        &mut memory.arena(Compact::FOOTPRINT.then(Plan::FOOTPRINT), tokens as usize).ok()?;
    let mut list = List::new(tokens as usize, arena);
    for id in 0..tokens {
        (list.positions[id as usize], list.logits[id as usize]) =
            (id, (id * 7919 % 1009) as f32 / -100.0);
    }
    list.len = tokens as usize;
    let support = Compact::new(simd, list, arena);
    let problem = Problem::describe(simd, &objective, plan, &support, arena.scope())?;
    let solved = plan.solve(simd, &objective, &mut Tokens::Kept(support), arena).ok()?;
    let ln_q = (0..tokens).map(|id| solved.scores.logit_of(simd, id)).collect();
    Some((Job::default().refilled(problem, &support, None)?, ln_q))
}

/// The L1 distance from `ln_q` of the job's scores, or of its blocks' masses if that is more.
fn error_of(job: &Job, ln_q: &[f32]) -> f64 {
    let weights = |logs: &[f32]| Vec::from_iter(logs.iter().map(|&log| libm::exp(log.into())));
    let expected = weights(ln_q);
    let masses = Vec::from_iter(job.digest.block_masses.iter().map(|&mass| f64::from(mass)));
    let expected_masses = Vec::from_iter(expected.chunks(BLOCK).map(|block| block.iter().sum()));
    distance(&weights(&job.ln_q), &expected).max(distance(&masses, &expected_masses))
}

/// Between two distributions, each given but for a factor.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let [total_a, total_b] = [a, b].map(|weights| weights.iter().sum::<f64>());
    a.iter().zip(b).map(|(a, b)| (a / total_a - b / total_b).abs()).sum()
}
