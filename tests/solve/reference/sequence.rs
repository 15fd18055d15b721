//! A whole decoder, with its history and its state.

use serde_json::{Value, json};

use super::{edits, guided, log_softmax, number, solve_on, support};

#[derive(Clone)]
pub struct Sequence<'a> {
    config: &'a Value,
    pub history: Vec<usize>,
    prompt_len: usize,
    /// Mirostat's μ.
    mu: f64,
    /// Adaptive-p's weighted sum and total weight.
    recent: (f64, f64),
    /// As for [`support`].
    pub leeway: f64,
}

impl<'a> Sequence<'a> {
    pub fn new(config: &'a Value, prompt: &[usize]) -> Self {
        let weight = 1.0 / (1.0 - number(&config["adaptive_p"], "decay", 0.9));
        Self {
            config,
            history: prompt.to_vec(),
            prompt_len: prompt.len(),
            mu: 2.0 * number(&config["mirostat"], "tau", 5.0),
            recent: (number(&config["adaptive_p"], "target", 0.3) * weight, weight),
            leeway: 0.0,
        }
    }

    /// The row after all that comes before the rules.
    pub fn adjusted(&self, row: &[f32]) -> Vec<f32> {
        let mut row = row.to_vec();
        edits::bias_and_ban(&mut row, self.config, &self.history);
        edits::restrict(&mut row, self.config, &self.history, self.prompt_len);
        for edit in ["penalties", "dry"] {
            if !self.stages().iter().any(|stage| stage["type"] == edit) {
                self.edit(edit, &mut row);
            }
        }
        row
    }

    pub fn q(&self, row: &[f32]) -> Vec<f64> {
        let q = self.solved(row);
        let Some(adaptive) = self.config.get("adaptive_p") else { return q };
        let aim =
            (2.0 * number(adaptive, "target", 0.3) - self.recent.0 / self.recent.1).clamp(0.0, 1.0);
        let score = |&p: &f64| {
            let distance = (p - aim).abs() / 0.3;
            if p > 0.0 {
                5.0 - 10.0 * distance * distance / (1.0 + distance)
            } else {
                f64::NEG_INFINITY
            }
        };
        softmax(&Vec::from_iter(q.iter().map(score)))
    }

    /// Adds a token that was drawn from `row`.
    pub fn advance(&mut self, row: &[f32], token: usize) {
        let (p, mirostat) = (self.solved(row)[token], &self.config["mirostat"]);
        let decay = number(&self.config["adaptive_p"], "decay", 0.9);
        self.mu -= number(mirostat, "eta", 0.1) * (-p.log2() - number(mirostat, "tau", 5.0));
        self.recent = (p + decay * self.recent.0, 1.0 + decay * self.recent.1);
        self.history.push(token);
    }

    /// Drops a part of the history. The state stays.
    pub fn forget(&mut self, places: std::ops::Range<usize>) {
        self.prompt_len -= places.clone().filter(|&place| place < self.prompt_len).count();
        self.history.drain(places);
    }

    /// The same history under another decoder, whose state starts afresh.
    pub fn under<'b>(&self, config: &'b Value) -> Sequence<'b> {
        Sequence {
            history: self.history.clone(),
            prompt_len: self.prompt_len,
            ..Sequence::new(config, &[])
        }
    }

    fn stages(&self) -> Vec<Value> {
        let mut stages = self.config["support"].as_array().cloned().unwrap_or_default();
        if let Some(mut xtc) = self.config.get("xtc").cloned() {
            xtc["type"] = json!("xtc");
            stages.push(xtc);
        }
        stages
    }

    fn edit(&self, kind: &str, row: &mut [f32]) {
        match kind {
            "penalties" => edits::penalise(row, self.config, &self.history, self.prompt_len),
            _ => edits::dry(row, &self.config["dry"], &self.history),
        }
    }

    fn solved(&self, row: &[f32]) -> Vec<f64> {
        self.through(&self.stages(), self.adjusted(row), row.len())
    }

    /// `row` has the dropped tokens masked. `listed` is how many llama.cpp would still have in its list.
    fn through(&self, stages: &[Value], mut row: Vec<f32>, listed: usize) -> Vec<f64> {
        let Some((stage, later)) = stages.split_first() else { return self.solve(&row, listed) };
        let min_keep = number(self.config, "min_keep", 0.0) as usize;
        match stage["type"].as_str().unwrap() {
            edit @ ("penalties" | "dry") => {
                self.edit(edit, &mut row);
                self.through(later, row, listed)
            }
            "xtc" => {
                let (value, heat) =
                    (number(stage, "threshold", 0.1), number(stage, "temperature", 1.0));
                let likely = support(
                    &row,
                    &json!([{"type": "epsilon", "value": value, "temperature": heat}]),
                    self.leeway,
                );
                let dropped = if listed + 1 - likely.len() >= min_keep {
                    &likely[..likely.len() - 1]
                } else {
                    &[]
                };
                let without = self.through(later, row.clone(), listed);
                dropped.iter().for_each(|&id| row[id] = f32::NEG_INFINITY);
                let (with, share) = (
                    self.through(later, row, listed - dropped.len()),
                    number(stage, "probability", 0.5),
                );
                without.iter().zip(with).map(|(a, b)| (1.0 - share) * a + share * b).collect()
            }
            kind => {
                let mut rule = stage.clone();
                rule["min_keep"] = json!(min_keep);
                let ids = support(&row, &json!([rule]), self.leeway);
                let listed = match kind {
                    "topm" => listed.min(number(stage, "value", 0.0) as usize),
                    "top_n_sigma" => listed,
                    _ => listed.min(ids.len().max(min_keep)),
                };
                let kept = (0..row.len())
                    .map(|id| if ids.contains(&id) { row[id] } else { f32::NEG_INFINITY });
                self.through(later, kept.collect(), listed)
            }
        }
    }

    fn solve(&self, row: &[f32], listed: usize) -> Vec<f64> {
        let (mut config, mut ids) = (self.config.clone(), support(row, &Value::Null, 0.0));
        let temperature = number(&config, "temperature", 1.0);
        let probabilities = |ids: &[usize], heat: f64| {
            softmax(&Vec::from_iter(ids.iter().map(|&id| f64::from(row[id]) / heat)))
        };
        if let Some(mirostat) = config.get("mirostat") {
            let (p, mu) = (probabilities(&ids, temperature), self.mu + self.leeway * 3e-4);
            let count = if mirostat["version"] == 1 {
                let pairs = (1..p.len().min(100))
                    .map(|i| (((i + 1) as f64 / i as f64).ln(), (p[i - 1] / p[i]).ln()));
                let s = pairs.clone().map(|(t, b)| t * b).sum::<f64>()
                    / pairs.map(|(t, _)| t * t).sum::<f64>();
                ((s - 1.0) * mu.exp2() / (1.0 - (row.len() as f64).powf(1.0 - s))).powf(1.0 / s)
                    as usize
            } else {
                p.iter().filter(|p| -p.log2() <= mu).count()
            };
            ids.truncate(count.max(1));
        }
        if let Some(dynamic) = self.config.get("dynamic_temperature").filter(|_| ids.len() > 1) {
            let entropy: f64 =
                probabilities(&ids, 1.0).iter().map(|p| -p * p.max(1e-300).ln()).sum();
            let range = number(dynamic, "range", 0.5);
            let (low, high) = ((temperature - range).max(0.0), temperature + range);
            let share = (entropy / (listed as f64).ln()).powf(number(dynamic, "exponent", 1.0));
            config["temperature"] = json!(low + (high - low) * share);
        }
        if config.get("regularizers").is_some() {
            return solve_on(row, &ids, &config);
        }
        let mut q = vec![0.0; row.len()];
        let heat = number(&config, "temperature", 1.0).max(1e-12);
        let on_support = softmax(&Vec::from_iter(
            ids.iter().map(|&id| guided(&config, id, row[id].into()) / heat),
        ));
        ids.iter().zip(on_support).for_each(|(&id, p)| q[id] = p);
        q
    }
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    log_softmax(scores).into_iter().map(f64::exp).collect()
}
