//! What the reference leaves out, as plainly: masks, draws, metrics and beam search.

use serde_json::{Value, json};

use crate::reference::{Objective, gumbel_draw, log_softmax, noise, support};

pub fn raw_log_probs(row: &[f32]) -> Vec<f64> {
    log_softmax(&row.iter().map(|&logit| logit.into()).collect::<Vec<_>>())
}

pub fn masked(row: &[f32], mask: &[u32]) -> Vec<f32> {
    let allowed = |id: usize| mask.is_empty() || mask[id / 32] >> (id % 32) & 1 == 1;
    (0..row.len()).map(|id| if allowed(id) { row[id] } else { f32::NEG_INFINITY }).collect()
}

/// The number from 0 to 1 that `path` leads to.
pub fn uniform(seed: u64, path: &[u64]) -> f64 {
    noise::random_bits(seed, path) as f64 / 2f64.powi(64)
}

/// Inverts the cumulative distribution.
fn token_at(q: &[f64], point: f64) -> usize {
    let at = |point| (0..q.len()).find(|&id| q[..=id].iter().sum::<f64>() > point);
    assert_eq!(at(point - 1e-4), at(point + 1e-4), "rounding could change this draw");
    at(point).unwrap()
}

pub fn draw(config: &Value, q: &[f64], seed: u64, step: u64) -> usize {
    if config["chooser"] != "gumbel" {
        return token_at(q, uniform(seed, &[0, step]));
    }
    let (token, lead) = gumbel_draw(q, seed, step);
    assert!(lead > 1.001, "rounding could change this draw");
    token
}

/// Draws for member `index` of `count`, from q and the step.
pub fn spread_draws(seed: u64, index: u64, count: u64) -> impl FnMut(&[f64], u64) -> usize {
    let bits = if count.is_power_of_two() { count.ilog2() } else { 0 };
    let place = if bits > 0 {
        (0..bits).fold(0, |place, bit| 2 * place + (index >> bit & 1))
    } else {
        index
    };
    let (mut point, mut width) =
        ((uniform(seed, &[1, 0, 0]) + place as f64 / count as f64) % 1.0, 1.0);
    move |q, step| {
        if width <= 1.0 / count as f64 {
            return token_at(q, uniform(seed, &[2, index, step]));
        }
        let token = token_at(q, point);
        (point, width) = ((point - q[..token].iter().sum::<f64>()) / q[token], width * q[token]);
        token
    }
}

/// The token at a place of a draft that is verified by rejection. `drafted` is a token and its d.
pub fn by_rejection(q: &[f64], drafted: Option<(usize, &[f64])>, seed: u64, step: u64) -> usize {
    let point = uniform(seed, &[5, 0, step]);
    let Some((token, d)) = drafted else { return token_at(q, point) };
    let margin = q[token] / d[token] - uniform(seed, &[4, 0, step]);
    assert!(margin.abs() > 1e-3, "rounding could change this verdict");
    let owed = Vec::from_iter(q.iter().zip(d).map(|(q, d)| (q - d).max(0.0)));
    let total: f64 = owed.iter().sum();
    if margin > 0.0 {
        token
    } else {
        token_at(&Vec::from_iter(owed.iter().map(|owed| owed / total)), point)
    }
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
    pub seed: Option<u64>,
}

impl Search {
    pub fn score(&self, sequence: &Sequence) -> f64 {
        sequence.log_prob / (sequence.tokens.len() as f64).powf(self.length_penalty)
    }

    /// A stochastic search's sequences and their scores, from the noise of every sequence there is.
    pub fn sample(
        &self,
        seed: u64,
        log_probs: impl Fn(&[usize]) -> Vec<f64>,
    ) -> Vec<(Sequence, f64)> {
        let number = |tokens: &[usize], place: u64| {
            let branches = tokens.iter().map(|&token| 2 * token as u64 + 3);
            uniform(seed, &Vec::from_iter([3, 0].into_iter().chain(branches).chain([place])))
        };
        let gumbel = |uniform: f64| -(-(1.0 - uniform).ln()).ln();
        let (mut open, mut whole) =
            (vec![(Sequence { tokens: vec![], log_prob: 0.0 }, gumbel(number(&[], 0)))], vec![]);
        while let Some((parent, best)) = open.pop() {
            if parent.tokens.ends_with(&[self.end_token]) || parent.tokens.len() == self.max_length
            {
                whole.push((parent, best));
                continue;
            }
            let ln_q = log_probs(&parent.tokens);
            let heir =
                token_at(&Vec::from_iter(ln_q.iter().map(|u| u.exp())), number(&parent.tokens, 1));
            for token in (0..ln_q.len()).filter(|&token| ln_q[token].is_finite()) {
                let child = Sequence {
                    tokens: [&parent.tokens[..], &[token]].concat(),
                    log_prob: parent.log_prob + ln_q[token],
                };
                let free = child.log_prob + gumbel(number(&parent.tokens, 2 * token as u64 + 2));
                open.push((
                    child,
                    if token == heir { best } else { -((-best).exp() + (-free).exp()).ln() },
                ));
            }
        }
        whole.sort_by(|a, b| b.1.total_cmp(&a.1));
        whole[..self.width].to_vec()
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
