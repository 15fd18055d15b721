//! The method in plain f64, by sorting and bisecting. It shares no code with the library, and reads
//! a config in its long form.

pub mod custom;
mod edits;
pub mod noise;
mod objective;
mod sequence;
mod support;

pub use noise::gumbel_draw;
pub use objective::Objective;
pub use sequence::Sequence;
use serde_json::{Value, json};
pub use support::support;

fn number(config: &Value, key: &str, default: f64) -> f64 {
    config[key].as_f64().unwrap_or(default)
}

pub fn log_softmax(scores: &[f64]) -> Vec<f64> {
    let max = scores.iter().copied().fold(f64::MIN, f64::max);
    let ln_total = scores.iter().map(|score| (score - max).exp()).sum::<f64>().ln();
    scores.iter().map(|score| score - max - ln_total).collect()
}

/// `config` and a second row as one value, which is how the functions here take both.
pub fn with_second_row(config: &Value, second: &[f32]) -> Value {
    let mut both = config.clone();
    both["second_row"] = json!(second);
    both
}

fn second_logit(config: &Value, id: usize) -> f64 {
    config["second_row"][id].as_f64().expect("the second row has each token of the support")
}

/// The score times the temperature, for a token whose own logit is `z`.
fn guided(config: &Value, id: usize, z: f64) -> f64 {
    let guidance = number(config, "guidance", 0.0);
    if guidance == 0.0 { z } else { z + guidance * (z - second_logit(config, id)) }
}

/// q for every token of the row.
pub fn solve(row: &[f32], config: &Value) -> Vec<f64> {
    solve_on(row, &support(row, &config["support"], 0.0), config)
}

/// `ids` is the support, best first.
pub fn solve_on(row: &[f32], ids: &[usize], config: &Value) -> Vec<f64> {
    let objective = Objective::new(row, ids, config);
    let on_support = match config.get("optimizer") {
        Some(optimizer) => mirror_ascent(&objective, optimizer),
        None => optimum(&objective),
    };
    let mut q = vec![0.0; row.len()];
    ids.iter().zip(on_support).for_each(|(&id, mass)| q[id] = mass);
    q
}

fn mirror_ascent(objective: &Objective, optimizer: &Value) -> Vec<f64> {
    let (lr, tol) = (number(optimizer, "lr", 0.5), number(optimizer, "tol", 1e-5));
    let mut ln_q = objective.ln_p.clone();
    for _ in 0..number(optimizer, "steps", 50.0) as usize {
        let g: Vec<f64> = ln_q.iter().enumerate().map(|(v, &u)| objective.gradient(v, u)).collect();
        let mean: f64 = g.iter().zip(&ln_q).map(|(g, u)| g * u.exp()).sum();
        if tol > 0.0 && g.iter().all(|g| g - mean <= tol) {
            break;
        }
        ln_q = log_softmax(&ln_q.iter().zip(g).map(|(u, g)| u + lr * g).collect::<Vec<_>>());
    }
    ln_q.into_iter().map(f64::exp).collect()
}

fn optimum(objective: &Objective) -> Vec<f64> {
    const NO_MASS: f64 = -60.0;
    let tokens = 0..objective.ln_p.len();
    let mass_at = |v: usize, level: f64| {
        let (mut low, mut high) = (NO_MASS, 0.0);
        if objective.gradient(v, low) <= level {
            return 0.0;
        }
        for _ in 0..48 {
            let middle = (low + high) / 2.0;
            *if objective.gradient(v, middle) > level { &mut low } else { &mut high } = middle;
        }
        high.exp()
    };
    let masses = |level: f64| tokens.clone().map(|v| mass_at(v, level)).collect::<Vec<_>>();

    // Bisecting on asinh(level · 1e280) resolves a level of any magnitude.
    let level_at = |t: f64| t.sinh() * 1e-280;
    let (mut low, mut high) = (-700.0, 700.0);
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *if masses(level_at(middle)).iter().sum::<f64>() >= 1.0 { &mut low } else { &mut high } =
            middle;
    }

    // What is still missing goes to the tokens that jump at the level: shared among those whose
    // gradient slopes, and then to the first whose gradient is constant.
    let (mut q, most) = (masses(level_at(high)), masses(level_at(low)));
    let slopes = |v: &usize| objective.slopes(*v);
    let room: f64 = tokens.clone().filter(slopes).map(|v| most[v] - q[v]).sum();
    let share = ((1.0 - q.iter().sum::<f64>()) / room).min(1.0);
    tokens.clone().filter(slopes).for_each(|v| q[v] += share * (most[v] - q[v]));
    for v in tokens.clone() {
        q[v] += (most[v] - q[v]).min(1.0 - q.iter().sum::<f64>()).max(0.0);
    }
    q
}
