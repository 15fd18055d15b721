//! Writes each kind of case, with the answers of the reference.

use std::fmt::Display;

use half::{bf16, f16};
use serde_json::Value;

use crate::model::{self, Search};
use crate::reference::{Sequence, noise, with_second_row};

const SEED: u64 = 42;
const STEPS: u64 = 8;

#[derive(Default)]
pub struct File(pub String);

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub logits: &'a [f32],
    pub padding: usize,
    pub mask: &'a [u32],
    pub history: &'a [usize],
}

impl File {
    /// An empty list writes no line.
    fn line<T: Display>(&mut self, key: &str, values: impl IntoIterator<Item = T>) {
        let values: String = values.into_iter().map(|value| format!(" {value}")).collect();
        if !values.is_empty() {
            self.0 += &format!("{key}{}\n", values.replace("NaN", "nan"));
        }
    }

    fn reals(&mut self, key: &str, values: impl IntoIterator<Item = f64>) {
        // Adding zero turns -0 into 0.
        self.line(key, values.into_iter().map(|value| (value * 1e7).round() / 1e7 + 0.0));
    }

    fn start(&mut self, kind: &str, name: &str, config: Option<impl Display>) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        self.line("case", [kind, name]);
        self.line("config", config);
    }

    pub fn row(&mut self, name: &str, config: &Value, row: Row) {
        self.start("row", name, Some(config));
        let (as_f16, as_bf16) = (|&z| f16::from_f32(z), |&z| bf16::from_f32(z));
        assert!(row.logits.iter().all(|z| as_f16(z).to_f32() == *z && as_bf16(z).to_f32() == *z));
        let real = &row.logits[..row.logits.len() - row.padding];
        self.line("logits", row.logits);
        self.line("f16", row.logits.iter().map(|z| as_f16(z).to_bits()));
        self.line("bf16", row.logits.iter().map(|z| as_bf16(z).to_bits()));
        self.line("vocab", [real.len()]);
        self.line("mask", row.mask);
        self.line("history", row.history);
        self.line("seed", [SEED]);

        let (sequence, allowed) =
            (Sequence::new(config, row.history), model::masked(real, row.mask));
        let (mut q, raw) = (sequence.q(&allowed), model::raw_log_probs(real));
        let metrics = model::metrics(&sequence.adjusted(&allowed), config, &q);
        q.resize(row.logits.len(), 0.0);
        let tokens: Vec<usize> =
            (0..STEPS).map(|step| model::draw(config, &q, SEED, step)).collect();
        let raw_top = &model::ranked(&raw, f64::MIN)[..3];
        self.reals("q", q.iter().copied());
        self.line("tokens", &tokens);
        self.reals("log_probs", tokens.iter().map(|&token| q[token].ln()));
        self.reals("raw_log_probs", tokens.iter().map(|&token| raw[token]));
        self.line("sparse", model::ranked(&q, 0.0));
        self.line("raw_top", raw_top);
        self.reals("raw_top_log_probs", raw_top.iter().map(|&token| raw[token]));
        self.reals("metrics", metrics);
    }

    pub fn second(&mut self, name: &str, config: &Value, logits: &[f32], second: &[f32]) {
        self.start("second", name, Some(config));
        assert!(second.iter().all(|&r| bf16::from_f32(r).to_f32() == r));
        self.line("logits", logits);
        self.line("second", second);
        self.line("second_bf16", second.iter().map(|&r| bf16::from_f32(r).to_bits()));
        self.line("seed", [SEED]);
        let both = with_second_row(config, second);
        let q = Sequence::new(&both, &[]).q(logits);
        self.reals("q", q.iter().copied());
        self.line("tokens", (0..STEPS).map(|step| model::draw(config, &q, SEED, step)));
        self.reals("metrics", model::metrics(logits, &both, &q));
    }

    pub fn sampler(
        &mut self,
        name: &str,
        config: &Value,
        logits: &[f32],
        prompt: &[usize],
        spread: Option<[u64; 2]>,
    ) {
        self.start("sampler", name, Some(config));
        self.line("logits", logits);
        self.line("prompt", prompt);
        self.line("seed", [SEED]);
        self.line("spread", spread.into_iter().flatten());
        let mut sequence = Sequence::new(config, prompt);
        let mut member = spread.map(|[index, count]| model::spread_draws(SEED, index, count));
        for _ in 0..2 * STEPS {
            let (q, step) = (sequence.q(logits), sequence.history.len() as u64);
            let token = member
                .as_mut()
                .map_or_else(|| model::draw(config, &q, SEED, step), |draw| draw(&q, step));
            sequence.advance(logits, token);
        }
        self.line("tokens", &sequence.history[prompt.len()..]);
    }

    pub fn draft(&mut self, name: &str, config: &Value, logits: &[f32], d: Option<&[f64]>) {
        let (prompt, draft) = ([3, 6, 3], [3, 6]);
        self.start("draft", name, Some(config));
        self.line("logits", logits);
        self.line("prompt", prompt);
        self.line("seed", [SEED]);
        self.line("draft", draft);
        self.line("distribution", d.into_iter().flatten());
        let mut sequence = Sequence::new(config, &prompt);
        let mut verify = || {
            (0..).find_map(|index| {
                let (q, step) = (sequence.q(logits), sequence.history.len() as u64);
                let proposed = draft.get(index).copied();
                let token = match d {
                    Some(d) => {
                        model::by_rejection(&q, proposed.map(|token| (token, d)), SEED, step)
                    }
                    None => model::draw(config, &q, SEED, step),
                };
                sequence.advance(logits, token);
                (Some(token) != proposed).then_some((index, token))
            })
        };
        let (accepted, tokens): (Vec<_>, Vec<_>) =
            (0..2 * STEPS).map(|_| verify().unwrap()).unzip();
        self.line("accepted", accepted);
        self.line("tokens", tokens);
    }

    /// README.md has the steps.
    pub fn edited(&mut self, name: &str, config: &Value, later_config: &Value, logits: &[f32]) {
        let prompt = [3, 6, 3];
        self.start("edited", name, Some(config));
        self.line("later_config", [later_config]);
        self.line("logits", logits);
        self.line("prompt", prompt);
        self.line("seed", [SEED]);
        let (mut sequence, mut tokens) = (Sequence::new(config, &prompt), Vec::new());
        let mut draw = |sequence: &mut Sequence, seed, steps: std::ops::Range<u64>| {
            for step in steps {
                let token = model::draw(config, &sequence.q(logits), seed, step);
                sequence.advance(logits, token);
                tokens.push(token);
            }
        };
        draw(&mut sequence, SEED, 3..7);
        draw(&mut sequence.clone(), SEED, 7..11);
        draw(&mut sequence, SEED, 7..11);
        sequence.forget(1..5);
        draw(&mut sequence, SEED, 11..15);
        let redrawn = noise::random_bits(SEED, &[7, 15]);
        draw(&mut sequence, redrawn, 15..19);
        draw(&mut sequence, redrawn, 100..104);
        let mut sequence = sequence.under(later_config);
        draw(&mut sequence, redrawn, 104..108);
        self.line("tokens", &tokens);
        self.line("history", &sequence.history);
        self.line("prompt_length", [1]);
        self.line("step", [108]);
    }

    /// The `listed` best tokens of the row, with its totals. `temperature` is that of a leading top-p.
    pub fn list(
        &mut self,
        name: &str,
        config: &Value,
        row: &[f32],
        listed: usize,
        temperature: f64,
    ) {
        let bias = [(6, -0.5), (1, 0.75), (6, -0.25)];
        self.start("list", name, Some(config));
        let raw = model::raw_log_probs(row);
        let ranked = model::ranked(&raw, f64::MIN);
        let log_total =
            |heat: f64| row.iter().map(|&z| (f64::from(z) / heat).exp()).sum::<f64>().ln();
        self.line("vocab", [row.len()]);
        self.line("ids", &ranked[..listed]);
        self.line("logits", ranked[..listed].iter().map(|&id| row[id]));
        self.reals("totals", [log_total(1.0), log_total(temperature), row[ranked[listed]].into()]);
        self.line("bias_ids", bias.map(|(id, _)| id));
        self.line("bias_values", bias.map(|(_, value)| value));
        self.line("seed", [SEED]);

        let mut biased = row.to_vec();
        bias.iter().for_each(|&(id, value)| biased[id] += value);
        let q = Sequence::new(config, &[]).q(&biased);
        if ranked[listed..].iter().any(|&id| q[id] > 0.0) {
            return self.line("status", [12]);
        }
        let tokens: Vec<usize> =
            (0..STEPS).map(|step| model::draw(config, &q, SEED, step)).collect();
        self.reals("q", ranked[..listed].iter().map(|&id| q[id]));
        self.line("tokens", &tokens);
        self.reals("raw_log_probs", tokens.iter().map(|&token| raw[token]));
    }

    pub fn beam(&mut self, name: &str, config: Option<&Value>, search: Search, table: &[[f32; 5]]) {
        self.start("beam", name, config);
        let prompt = [1];
        self.line("vocab", [table.len()]);
        self.line("table", table.as_flattened());
        self.line("prompt", prompt);
        self.line("width", [search.width]);
        self.line("max_length", [search.max_length]);
        self.line("end_tokens", [search.end_token]);
        self.line("length_penalty", [search.length_penalty]);
        self.line("seed", search.seed);
        let log_probs = |tokens: &[usize]| {
            let history = [&prompt, tokens].concat();
            let row = &table[*history.last().unwrap()];
            let Some(config) = config else { return model::raw_log_probs(row) };
            Sequence::new(config, &history).q(row).into_iter().map(f64::ln).collect()
        };
        let (finished, scores): (Vec<_>, Vec<_>) = match search.seed {
            Some(seed) => search.sample(seed, log_probs).into_iter().unzip(),
            None => search
                .run(log_probs)
                .into_iter()
                .map(|found| (found.clone(), search.score(&found)))
                .unzip(),
        };
        self.line("lengths", finished.iter().map(|sequence| sequence.tokens.len()));
        self.line("tokens", finished.iter().flat_map(|sequence| &sequence.tokens));
        self.reals("log_probs", finished.iter().map(|sequence| sequence.log_prob));
        self.reals("scores", scores);
    }

    pub fn error(&mut self, name: &str, config: &str, row: Row, status: i32, message: &str) {
        self.start("error", name, Some(config));
        self.line("logits", row.logits);
        self.line("mask", row.mask);
        self.line("status", [status]);
        self.line("message", [message]);
    }
}
