use composimplex::{Form, Logits};

use crate::common::*;

pub const WINDOWS: &str = "penalty_window: -1, penalties_skip_prompt: [presence, frequency]";

#[test]
fn min_p_comes_first_and_limits_are_vllms() {
    for dialect in ["vllm", "openai", "vLLM"] {
        for (settings, expected) in [
            (r#"{"model": "m", "top_k": -1, "ignore_eos": true}"#, ""),
            (
                r#"{"temperature": 0.5, "top_p": 0.9, "top_k": 5, "min_p": 0.1}"#,
                "temperature: 0.5, support: [{type: min_p, value: 0.1, temperature: 0.5},
                     {type: top_k, value: 5}, {type: top_p, value: 0.9, temperature: 0.5}]",
            ),
            (r#"{"temperature": 1e-9}"#, "temperature: 0.01"),
            (r#"{"temperature": 0, "top_p": 0.1}"#, "temperature: 0"),
            (
                r#"{"logit_bias": {"1": -1000, "2": 101, "3": 0.5}, "repetition_penalty": 1.5}"#,
                "logit_bias: {1: -100, 2: 100, 3: 0.5}, repetition_penalty: 1.5",
            ),
        ] {
            assert_config(&import(dialect, settings, None), &format!("{WINDOWS}, {expected}"));
        }
    }
}

#[test]
fn top_p_cuts_what_min_p_has_left() {
    let decoder = import("vllm", r#"{"min_p": 0.5, "top_p": 0.6}"#, None);
    assert_q(&decoder, &[], &[0.5, 0.3, 0.2].map(f32::ln), &[1.0, 0.0, 0.0]);
}

#[test]
fn presence_and_frequency_never_see_the_prompt() {
    let decoder = import("vllm", r#"{"presence_penalty": 1.5}"#, None);
    for (prompt_length, expected) in [(1, 0.5), (0, 1.0 / (1.0 + 1.5f32.exp()))] {
        let mut q = [0.0f32; 2];
        let request = decoder.request(Logits::in_place(&mut q, Form::Prob));
        request.history(&[0]).prompt_length(prompt_length).run().unwrap();
        assert!((q[0] - expected).abs() < 1e-6, "{q:?}");
    }
}
