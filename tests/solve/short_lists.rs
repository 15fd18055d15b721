//! Lists of candidates that stand for their row, and a row's own bias.

use composimplex::half::bf16;
use composimplex::{
    Alternative, BeamOptions, BeamSearch, Decoder, Error, ErrorKind, Form, Logits, RankBy,
    TokenBias, Totals,
};

use crate::common::*;

/// What a host would fetch from its device.
struct Fetched {
    ids: Vec<u32>,
    logits: Vec<f32>,
    totals: Totals,
}

struct Device {
    row: Vec<f32>,
    ranked: Vec<u32>,
}

impl Device {
    fn new(row: Vec<f32>) -> Self {
        let mut ranked = Vec::from_iter(0..row.len() as u32);
        ranked.sort_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]));
        Self { row, ranked }
    }

    /// Totals are rounded to f32, as a device has them.
    fn fetch(&self, best: usize, others: &[u32], temperature: f64) -> Fetched {
        let mut ids = [&self.ranked[..best], others].concat();
        ids.sort_unstable();
        ids.dedup();
        let log_total = |heat: f64| {
            f64::from(self.row.iter().map(|&z| (f64::from(z) / heat).exp()).sum::<f64>().ln() as f32)
        };
        let ceiling = self.row[self.ranked[best] as usize].into();
        let totals =
            Totals { raw_log_total: log_total(1.0), log_total: log_total(temperature), ceiling };
        Fetched { logits: ids.iter().map(|&id| self.row[id as usize]).collect(), ids, totals }
    }
}

impl Fetched {
    fn logits(&self, vocab: usize) -> Logits<'_> {
        Logits::new(&self.logits).candidates(&self.ids, vocab).totals(&self.totals)
    }
}

/// The token, its log-probabilities, and the support's size.
fn answer(
    decoder: &Decoder,
    logits: Logits,
    history: &[u32],
) -> Result<(u32, f32, f32, usize), Error> {
    let outcome =
        decoder.request(logits).history(history).token(3, 4).raw_log_prob().metrics().run()?;
    let size = outcome.metrics.unwrap().support_size;
    Ok((outcome.token.unwrap(), outcome.log_prob.unwrap(), outcome.raw_log_prob.unwrap(), size))
}

#[test]
fn a_list_gives_the_dense_result_or_says_that_it_is_too_short() {
    let configs = [
        "top_p: 0.9",
        "{top_p: 0.95, temperature: 0.7, min_keep: 12}",
        "{top_p: 0.9, temperature: 0.7, repetition_penalty: 1.3}",
        "{min_p: 0.02, presence_penalty: -3}",
        "{top_p: 0.8, min_p: 0.1, dynamic_temperature: 0.5, xtc: 0.5}",
        "{preset: best_of_k, top_k: 20, frequency_penalty: 2}",
        "support: [{type: min_p, value: 0.001}, {type: top_k, value: 40}]",
    ];
    let (mut served, mut short) = (0, 0);
    for index in 0..6 {
        // Half precision brings ties at the ceiling.
        let round = |z: f32| if index % 2 == 0 { z } else { bf16::from_f32(z).to_f32() };
        let device = Device::new(recorded_row(index).into_iter().map(round).collect());
        let history = [device.ranked[0], device.ranked[2], device.ranked[3000], device.ranked[0]];
        for decoder in configs.map(decoder) {
            let dense = answer(&decoder, Logits::new(&device.row), &history).unwrap();
            let selection = decoder.selection(RECORDED_VOCAB, history.len(), true).unwrap();
            for best in [1, 4, 16, 64, selection.best] {
                let others = if selection.needs_edited && best != 16 { &history[..] } else { &[] };
                let mut fetched =
                    device.fetch(best, others, selection.total_temperature.unwrap_or(1.0));
                let is_vouched_for = selection.is_certain && best == selection.best;
                if is_vouched_for {
                    fetched.totals.ceiling = f64::NAN;
                }
                match answer(&decoder, fetched.logits(RECORDED_VOCAB), &history) {
                    Ok(found) => {
                        assert_eq!(
                            (found.0, found.1, found.3),
                            (dense.0, dense.1, dense.3),
                            "{decoder:?}"
                        );
                        assert_near(found.2, dense.2.into());
                        served += usize::from(best == selection.best);
                    }
                    Err(error) => {
                        assert!(
                            error.kind() == ErrorKind::ListTooShort && !is_vouched_for,
                            "{error}"
                        );
                        short += 1;
                    }
                }
            }
        }
    }
    assert!(
        served >= 38 && short >= 60,
        "{served} of 42 selections served, and {short} lists were too short"
    );
}

#[test]
fn the_selection_follows_the_first_rule_that_decides() {
    let of = |config: &str, history| {
        let found = decoder(config).selection(151_936, history, false).unwrap();
        (found.best, found.needs_edited, found.is_certain, found.total_temperature)
    };
    let vllm = Decoder::import("vllm", r#"{"top_k": 40, "min_p": 0.05}"#, None).unwrap();
    assert_eq!(vllm.needs(151_936).unwrap().best_tokens, 40);
    assert_eq!(of(&vllm.config_json(), 9), (40, false, true, None));
    assert_eq!(
        of("{top_k: 40, presence_penalty: 1, logit_bias: {5: -1}}", 9),
        (50, false, true, None)
    );
    assert_eq!(of("{top_k: 40, presence_penalty: -1}", 900), (104, true, true, None));
    assert_eq!(
        of("{top_p: 0.9, temperature: 0.5, presence_penalty: 1}", 9),
        (1033, true, false, Some(0.5))
    );
    assert_eq!(of("typical_p: 0.9", 9), (151_936, false, true, None));
}

#[test]
fn what_a_list_cannot_know_is_named() {
    let device = Device::new(vec![9.0, 2.0, 1.5, 1.0, 0.5, 0.0, -1.0, -2.0]);
    let (fetched, top_p, top_k) =
        (device.fetch(5, &[], 1.0), decoder("top_p: 0.5"), decoder("top_k: 2"));
    let list = || fetched.logits(8);
    let (lowered, raised) = ([TokenBias { id: 7, bias: -1.0 }], [TokenBias { id: 7, bias: 1.0 }]);
    let (typical, mut six) = (decoder("typical_p: 0.5"), [Alternative::default(); 6]);
    let padding = Fetched { ids: vec![8; 5], ..device.fetch(5, &[], 1.0) };
    let no_ceiling = Totals { ceiling: f64::NAN, ..fetched.totals };
    let too_small = Totals { log_total: 8.0, ..fetched.totals };
    for (request, cause) in [
        (top_k.request(padding.logits(8)), "holds no token"),
        (typical.request(list()), "reads the whole row"),
        (top_k.request(list().bias(&raised)), "raises"),
        (top_p.request(list().bias(&lowered)), "changes the total"),
        (top_p.request(list().mask(&[0b1000_0011])), "that the mask allows"),
        (top_k.request(list().mask(&[0b1100_0000])), "too few"),
        (top_k.request(list()).given_token(6).raw_log_prob(), "the given token"),
        (top_k.request(list()).alternatives(&mut six, RankBy::RawModel), "alternatives"),
        (top_p.request(list().totals(&no_ceiling)), "needs its ceiling"),
        (top_p.request(list().totals(&too_small)), "the right temperature"),
        (top_p.request(Logits::new(&device.row).totals(&too_small)), "dense"),
    ] {
        let message = request.run().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    top_k.request(list().bias(&lowered)).run().unwrap();
    decoder("{typical_p: 0.5, allowed_token_ids: [1, 3]}").request(list()).run().unwrap();
    let with_one_more = decoder("{top_p: 0.5, allowed_token_ids: [1, 3, 7]}").request(list()).run();
    assert_eq!(with_one_more.unwrap_err().kind(), ErrorKind::ListTooShort);
    // A mask that allows only listed tokens leaves nothing out.
    typical.request(list().mask(&[0b1011])).run().unwrap();
}

#[test]
fn a_ban_that_leaves_less_than_the_totals_error_is_not_guessed_at() {
    let device = Device::new(vec![20.0, 2.0, 1.5, 1.0, 0.5, 0.0, -1.0, -2.0]);
    let banning = decoder("{top_p: 0.6, logit_bias: {0: -inf}}");
    let error = banning.request(device.fetch(6, &[], 1.0).logits(8)).run().unwrap_err();
    assert!(error.to_string().contains("too coarse"), "{error}");
}

#[test]
fn a_rows_bias_is_that_of_editing_the_logits() {
    let (row, history) = (recorded_row(1), [28, 30]);
    let bias = [
        (30, 2.5),
        (40_000, 25.0),
        (28, NEVER),
        (30, -0.125),
        (28, 9.0),
        (7, 0.1),
        (7, 0.2),
        (7, 21.3),
    ]
    .map(|(id, bias)| TokenBias { id, bias });
    let mut edited = row.clone();
    bias.iter().for_each(|entry| edited[entry.id as usize] += entry.bias);
    let raw = ln_q("{}", &row);
    for decoder in
        ["{}", "{preset: best_of_k, repetition_penalty: 1.5, logit_bias: {7: 1}}"].map(decoder)
    {
        let (mut found, mut expected) = (row.clone(), edited.clone());
        let request = decoder.request(Logits::in_place(&mut found, Form::LogProb).bias(&bias));
        let outcome = request.history(&history).given_token(7).raw_log_prob().run().unwrap();
        decoder
            .request(Logits::in_place(&mut expected, Form::LogProb))
            .history(&history)
            .run()
            .unwrap();
        assert_eq!((bits(&found), outcome.raw_log_prob), (bits(&expected), Some(raw[7])));
    }
    for (id, bias, cause) in [(49_152, 1.0, "token 49152"), (0, f32::NAN, "NaN")] {
        let error = decoder("{}")
            .request(Logits::new(&row).bias(&[TokenBias { id, bias }]))
            .run()
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_beam_search_refuses_what_it_could_not_score() {
    let (row, bias) = ([0.0f32; 2], [TokenBias { id: 1, bias: 5.0 }]);
    let totals = Totals { raw_log_total: 3.0, log_total: 3.0, ceiling: -1.0 };
    let mut options = BeamOptions::new(1, 1);
    let mut raw = BeamSearch::new(options.clone()).unwrap();
    assert!(
        raw.step([Logits::new(&row).bias(&bias)]).unwrap_err().to_string().contains("a decoder")
    );
    let list = Logits::new(&row).candidates(&[0, 1], 99).totals(&totals);
    assert!(raw.step([list]).unwrap_err().to_string().contains("totals"));
    options.decoder = Some(decoder("{}"));
    let mut decoded = BeamSearch::new(options).unwrap();
    decoded.step([Logits::new(&row).bias(&bias)]).unwrap();
    assert_eq!(decoded.finished()[0].tokens, [1]);
}
