//! Each dialect's minimum length and allowed tokens.

use composimplex::Admission;

use crate::common::*;

const VLLM: &str = "penalty_window: -1, penalties_skip_prompt: [presence, frequency]";
const GREEDY: &str = "temperature: 0, penalty_window: -1";

#[test]
fn vllm_holds_back_its_stop_tokens_and_the_models_end_tokens() {
    let settings = r#"{"min_tokens": 3, "stop_token_ids": [9, 4], "ignore_eos": true}"#;
    let expected = format!("{VLLM}, min_tokens: 3, end_tokens: [2, 4, 9]");
    assert_config(&import("vllm", settings, Some("end_tokens: 2")), &expected);
    let host = Admission::new(10).end_tokens(&[2]);
    assert_config(&host.import("vllm", settings, None).unwrap(), &expected);
    let from_overrides =
        host.import("vllm", r#"{"stop_token_ids": [9, 4]}"#, Some("min_tokens: 3"));
    assert_config(&from_overrides.unwrap(), &expected);
    // The stop tokens alone would let the model end at once.
    assert_refused("vllm", settings, None, "min_tokens without the model's end tokens");
    assert_refused(
        "vllm",
        r#"{"min_tokens": 1, "stop_token_ids": [-1]}"#,
        None,
        "stop_token_ids[0]",
    );
    assert_imports("vllm", &[(r#"{"min_tokens": 0, "stop_token_ids": [-1]}"#, VLLM)]);
}

#[test]
fn a_long_list_of_stop_tokens_is_read_whole() {
    let ids = format!("{:?}", Vec::from_iter(0..400));
    let settings = format!(r#"{{"min_tokens": 1, "stop_token_ids": {ids}}}"#);
    let expected = format!("{VLLM}, min_tokens: 1, end_tokens: {ids}");
    assert_config(&import("vllm", &settings, Some("end_tokens: 0")), &expected);
}

#[test]
fn vllms_allowed_tokens_import() {
    assert_imports(
        "vllm",
        &[
            (r#"{"allowed_token_ids": [7, 3, 7]}"#, &format!("{VLLM}, allowed_token_ids: [3, 7]")),
            (r#"{"allowed_token_ids": []}"#, VLLM),
        ],
    );
    assert_refused("vllm", r#"{"allowed_token_ids": ["yes"]}"#, None, "allowed_token_ids[0]");
}

#[test]
fn transformers_prefers_min_new_tokens_to_min_length() {
    let with = |keys: &str| format!("{GREEDY}, {keys}");
    assert_imports(
        "transformers",
        &[
            (r#"{"min_length": 9, "eos_token_id": 2}"#, &with("min_length: 9, end_tokens: 2")),
            (
                r#"{"min_length": 9, "min_new_tokens": 4, "eos_token_id": [2, 1]}"#,
                &with("min_tokens: 4, end_tokens: [1, 2]"),
            ),
            (r#"{"min_length": 9, "min_new_tokens": 0, "eos_token_id": 2}"#, GREEDY),
            (r#"{"min_length": 0, "eos_token_id": -1, "seq_length": 8}"#, GREEDY),
        ],
    );
    assert_refused("transformers", r#"{"min_length": 9}"#, None, "min_length without");
    let host = Admission::new(10).end_tokens(&[5]);
    for (settings, end) in
        [(r#"{"min_length": 9}"#, 5), (r#"{"min_length": 9, "eos_token_id": 2}"#, 2)]
    {
        let decoder = host.import("transformers", settings, None).unwrap();
        assert_config(&decoder, &with(&format!("min_length: 9, end_tokens: {end}")));
    }
}
