use serde_json::{Value, json};

use super::custom::{Formula, formula};
use super::{guided, log_softmax, number, second_logit};

enum Term {
    Entropy,
    Kl,
    Js,
    Quadratic,
    Custom(Formula),
    Utility { k: f64, weights: Vec<f64> },
}

/// The objective on one support, whose tokens are numbered best first.
pub struct Objective {
    pub ln_p: Vec<f64>,
    z: Vec<f64>,
    scores: Vec<f64>,
    /// Each with its λ·α.
    terms: Vec<(f64, Term)>,
}

impl Objective {
    pub fn new(row: &[f32], ids: &[usize], config: &Value) -> Self {
        let best = f64::from(row[ids[0]]);
        let z: Vec<f64> = ids
            .iter()
            .map(|&id| if best.is_finite() { f64::from(row[id]) - best } else { 0.0 })
            .collect();
        let base = number(&config["base_distribution"], "temperature", 1.0);
        let base_logit = |(&id, &z): (&usize, &f64)| {
            if config["base_distribution"]["type"] == "second_row" {
                second_logit(config, id)
            } else {
                z
            }
        };
        let ln_p =
            log_softmax(&Vec::from_iter(ids.iter().zip(&z).map(|each| base_logit(each) / base)));
        let guided = Vec::from_iter(ids.iter().zip(&z).map(|(&id, &z)| guided(config, id, z)));
        let (top, temperature) =
            (guided.iter().copied().fold(f64::MIN, f64::max), number(config, "temperature", 1.0));
        let scores = guided.iter().map(|guided| (guided - top) / temperature).collect();
        let mut objective = Self { ln_p, z, scores, terms: Vec::new() };
        let default = json!([{"type": "entropy"}]);
        let terms = config.get("regularizers").unwrap_or(&default).as_array().unwrap();
        for term in terms {
            let strength =
                number(config, "lambda", 1.0) * number(term, "alpha", 1.0 / terms.len() as f64);
            objective.terms.push((strength, objective.term(term)));
        }
        objective
    }

    fn term(&self, term: &Value) -> Term {
        let k = number(term, "K", 16.0);
        let weights = match term["type"].as_str().unwrap() {
            "entropy" => return Term::Entropy,
            "kl_to_base" => return Term::Kl,
            "js_to_base" => return Term::Js,
            "quadratic" => return Term::Quadratic,
            "custom" => return Term::Custom(formula(term["name"].as_str().unwrap())),
            "diversity_gap" => {
                let tau = number(term, "gap_tau", 1.0);
                let raw: Vec<f64> = self.z.iter().map(|z| -z * (z / tau).exp()).collect();
                let sum: f64 = raw.iter().sum();
                let divisor = if term["normalize"] != false && sum > 0.0 { sum } else { 1.0 };
                raw.iter().map(|weight| weight / divisor).collect()
            }
            _ if term["weight_mode"] == "reference" => self.ln_p.iter().map(|u| u.exp()).collect(),
            _ => {
                let m = number(term, "top_m", 8.0).min(self.z.len() as f64);
                let height = match term["weight_mode"].as_str() {
                    Some("topm") => 1.0,
                    Some("topm_l2") => 1.0 / m.sqrt(),
                    _ => 1.0 / (m * (1.0 - (1.0 - 1.0 / m).powf(k))),
                };
                (0..self.z.len()).map(|rank| if (rank as f64) < m { height } else { 0.0 }).collect()
            }
        };
        Term::Utility { k, weights }
    }

    /// The derivative by token `v`'s mass, where that is e^`ln_q`.
    pub fn gradient(&self, v: usize, ln_q: f64) -> f64 {
        let ln_p = self.ln_p[v];
        let slope = |term: &Term| match term {
            Term::Entropy => ln_q + 1.0,
            Term::Kl => ln_q - ln_p + 1.0,
            Term::Js => {
                (2f64.ln() - (ln_p - ln_q).max(0.0) - (-(ln_p - ln_q).abs()).exp().ln_1p()) / 2.0
            }
            Term::Quadratic => ln_q.exp(),
            Term::Custom(formula) => (formula.slope)(ln_q.exp(), ln_p.exp()),
            Term::Utility { k, weights } => {
                -weights[v] * k * (-ln_q.exp_m1()).max(0.0).powf(k - 1.0)
            }
        };
        self.scores[v]
            - self.terms.iter().map(|(strength, term)| strength * slope(term)).sum::<f64>()
    }

    /// Whether token `v`'s gradient depends on its mass.
    pub fn slopes(&self, v: usize) -> bool {
        self.terms.iter().any(|(_, term)| match term {
            Term::Utility { k, weights } => *k > 1.0 && weights[v] > 0.0,
            _ => true,
        })
    }

    pub fn value(&self, q: &[f64]) -> f64 {
        let score: f64 = q.iter().zip(&self.scores).map(|(q, score)| q * score).sum();
        score
            - self.terms.iter().map(|(strength, term)| strength * self.omega(term, q)).sum::<f64>()
    }

    /// The regulariser that `term` configures, at `q`.
    pub fn regularizer(&self, term: &Value, q: &[f64]) -> f64 {
        self.omega(&self.term(term), q)
    }

    fn omega(&self, term: &Term, q: &[f64]) -> f64 {
        let weighted_log = |x: f64, of: f64| if x > 1e-300 { x * of.ln() } else { 0.0 };
        let at = |(v, &q): (usize, &f64)| {
            let p = self.ln_p[v].exp();
            match term {
                Term::Entropy => weighted_log(q, q),
                Term::Kl => weighted_log(q, q) - q * self.ln_p[v],
                Term::Js => {
                    (weighted_log(q, 2.0 * q / (q + p)) + weighted_log(p, 2.0 * p / (q + p))) / 2.0
                }
                Term::Quadratic => q * q / 2.0,
                Term::Custom(formula) => (formula.value)(q, p),
                Term::Utility { k, weights } => -weights[v] * (1.0 - (1.0 - q).max(0.0).powf(*k)),
            }
        };
        q.iter().enumerate().map(at).sum()
    }
}
