//! What the reference leaves out, as plainly: adjustments, draws, metrics and beam search.

use serde_json::{Value, json};

use crate::reference::{Objective, log_softmax, support};

pub fn raw_log_probs(row: &[f32]) -> Vec<f64> {
    log_softmax(&row.iter().map(|&logit| logit.into()).collect::<Vec<_>>())
}

/// The row after the bias, the penalties and the mask.
pub fn adjusted(row: &[f32], config: &Value, history: &[usize], mask: &[u32]) -> Vec<f32> {
    let number = |value: &Value, default| value.as_f64().unwrap_or(default) as f32;
    let adjust = |(id, logit): (usize, &f32)| {
        let mut logit = logit + number(&config["logit_bias"][id.to_string()], 0.0);
        let count = history.iter().filter(|&&seen| seen == id).count() as f32;
        if count > 0.0 {
            let repetition = number(&config["repetition_penalty"], 1.0);
            logit = if logit > 0.0 { logit / repetition } else { logit * repetition };
            logit -= count * number(&config["frequency_penalty"], 0.0);
            logit -= number(&config["presence_penalty"], 0.0);
        }
        let allowed = mask.is_empty() || mask[id / 32] >> (id % 32) & 1 == 1;
        if allowed { logit } else { f32::NEG_INFINITY }
    };
    row.iter().enumerate().map(adjust).collect()
}

/// Inverts the cumulative distribution at output `step` of the seed's SplitMix64 stream.
pub fn draw(q: &[f64], seed: u64, step: u64) -> usize {
    let output = |state: u64, index: u64| {
        let start = state.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)]
            .iter()
            .fold(start, |bits, &(shift, factor)| (bits ^ bits >> shift).wrapping_mul(factor))
    };
    let point = output(output(seed, 0), step) as f64 / 2f64.powi(64);
    let token_at = |point| (0..q.len()).find(|&id| q[..=id].iter().sum::<f64>() > point);
    assert_eq!(token_at(point - 1e-4), token_at(point + 1e-4), "rounding could change this draw");
    token_at(point).unwrap()
}

/// The ids whose value is above `floor`, highest first.
pub fn ranked(values: &[f64], floor: f64) -> Vec<usize> {
    let mut ids: Vec<usize> = (0..values.len()).filter(|&id| values[id] > floor).collect();
    ids.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    ids
}

/// In the order of `csx_result`.
pub fn metrics(row: &[f32], config: &Value, q: &[f64]) -> [f64; 8] {
    let ids = support(row, &config["support"], 0.0);
    let objective = Objective::new(row, &ids, config);
    let q: Vec<f64> = ids.iter().map(|&id| q[id]).collect();
    let term = |kind: &str| objective.regularizer(&json!({"type": kind}), &q);
    [
        term("kl_to_base"),
        term("js_to_base"),
        -term("entropy"),
        q.iter().map(|q| 1.0 - (1.0 - q).powi(16)).sum::<f64>() / 16.0,
        -term("coverage"),
        -term("diversity_gap"),
        (-term("entropy")).exp(),
        ids.len() as f64,
    ]
}

#[derive(Clone)]
pub struct Sequence {
    pub tokens: Vec<usize>,
    pub log_prob: f64,
}

pub struct Search {
    pub width: usize,
    pub max_length: usize,
    pub end_token: usize,
    pub length_penalty: f64,
}

impl Search {
    pub fn score(&self, sequence: &Sequence) -> f64 {
        sequence.log_prob / (sequence.tokens.len() as f64).powf(self.length_penalty)
    }

    /// The finished sequences, best first.
    pub fn run(&self, log_probs: impl Fn(&[usize]) -> Vec<f64>) -> Vec<Sequence> {
        let mut live = vec![Sequence { tokens: Vec::new(), log_prob: 0.0 }];
        let mut finished: Vec<Sequence> = Vec::new();
        while let Some(best) = live.first() {
            let worst = finished.get(self.width - 1);
            if worst.is_some_and(|worst| self.score(best) <= self.score(worst)) {
                break;
            }
            let mut children = Vec::new();
            for parent in live.drain(..) {
                for (token, log_prob) in log_probs(&parent.tokens).into_iter().enumerate() {
                    let tokens = [&parent.tokens[..], &[token]].concat();
                    children.push(Sequence { tokens, log_prob: parent.log_prob + log_prob });
                }
            }
            children.retain(|child| child.log_prob.is_finite());
            children.sort_by(|a, b| b.log_prob.total_cmp(&a.log_prob));
            for (rank, child) in children.into_iter().enumerate() {
                let ends = child.tokens.ends_with(&[self.end_token])
                    || child.tokens.len() == self.max_length;
                if ends && rank < self.width {
                    finished.push(child);
                } else if !ends && live.len() < self.width {
                    live.push(child);
                }
            }
            finished.sort_by(|a, b| self.score(b).total_cmp(&self.score(a)));
            finished.truncate(self.width);
        }
        finished
    }
}
