//! Settings that stand elsewhere than at the top level are read, or refused.

use crate::common::*;

const DIALECTS: [&str; 3] = ["transformers", "llama.cpp", "vllm"];

/// The JSON itself, a form of it that only YAML reads, and one in which `key`'s value is too long to build.
fn with_each_reader(key: &str, value: &str) -> [String; 3] {
    let padded = format!("{}{}{}", &value[..1], " ".repeat(600), &value[1..]);
    [(value, ""), (value, ","), (&padded, "")]
        .map(|(value, comma)| format!(r#"{{"seed": 1, "{key}": {value}{comma}}}"#))
}

#[test]
fn a_sampling_key_under_any_wrapper_is_refused() {
    for (wrapper, value, found) in [
        ("search", r#"{"max_length": 9, "do_sample": true}"#, "do_sample"),
        ("body", r#"{"messages": [{"top_k": 1}], "tools": [], "temperature": 0}"#, "temperature"),
        ("input", r#"{"a \"quoted\": text": "top_k", "top_k": null, "min_p" : 0}"#, "min_p"),
        ("generationConfig", r#"{"topP": 0.5}"#, "topP"),
        ("anything", r#"[[{"deeper": {"x.y.repeat_penalty": 1}}]]"#, "repeat_penalty"),
        ("extra_body", r#"{"vllm_xargs": {"n": 1}}"#, "vllm_xargs"),
    ] {
        for settings in with_each_reader(wrapper, value) {
            for dialect in DIALECTS {
                assert_refused(
                    dialect,
                    &settings,
                    None,
                    &format!("\"{wrapper}\" holds the setting"),
                );
                assert_refused(dialect, &settings, None, found);
            }
        }
    }
    assert_refused("vllm", r#"{"params": {"top_k": 7}}"#, None, "\"params\" holds");
    assert_refused("vllm", r#"{"model": "m", "sampling.top_k": 7}"#, None, "sampling.top_k");
}

#[test]
fn a_message_or_a_tools_schema_may_hold_anything() {
    let tools =
        r#"[{"function": {"parameters": {"properties": {"temperature": {"type": "number"}}}}}]"#;
    let expected = import("vllm", "{}", None).config_json();
    for (key, value) in [
        ("tools", tools),
        ("messages", r#"[{"role": "tool", "content": {"top_p": 1}}]"#),
        (
            "extra_body",
            &format!(r#"{{"chat_template_kwargs": {{"tools": {tools}, "text": "top_k"}}}}"#),
        ),
    ] {
        for settings in with_each_reader(key, value) {
            assert_eq!(import("vllm", &settings, None).config_json(), expected);
        }
    }
}

#[test]
fn a_file_with_no_tools_key_is_not_taken_for_the_defaults() {
    let preset = r#"{"name": "cold", "fields": [{"key": "heat", "value": 0}]}"#;
    for dialect in DIALECTS {
        assert_refused(dialect, preset, None, "hold no key that the dialect");
    }
}

#[test]
fn the_replies_of_llama_cpps_server_are_read() {
    let params =
        r#"{"samplers": ["top_k", "temperature"], "temperature": 0.25, "top_k": 3, "stop": []}"#;
    let expected = "temperature: 0.25, support: {type: top_k, value: 3}";
    let slot = format!(r#"{{"id": 0, "params": {params}, "n_ctx": 64}}"#);
    let props = format!(
        r#"{{"default_generation_settings": {slot}, "total_slots": 1, "webui_settings": {{"temperature": 2}}}}"#
    );
    let reply = format!(r#"{{"content": "Hi", "stop": true, "generation_settings": {params}}}"#);
    assert_imports("llama.cpp", &[(&slot, expected), (&props, expected), (&reply, expected)]);
    assert_refused(
        "llama.cpp",
        &format!(r#"{{"top_k": 1, "params": {params}}}"#),
        None,
        "top_k is given twice",
    );
}

#[test]
fn a_ggufs_metadata_gives_llama_cpp_its_defaults() {
    let metadata = |more: &str| {
        format!(
            r#"{{"general.architecture": "a", "a.attention.indexer.top_k": 9, "general.sampling.temp": "0.5",
                "general.sampling.sequence": "penalties;top_k;temperature", "general.sampling.top_k": 3,
                "general.sampling.penalty_repeat": 1.5, "general.sampling.penalty_last_n": 8{more}}}"#
        )
    };
    let common = "repetition_penalty: 1.5, penalty_window: 8, support: {type: top_k, value: 3}";
    assert_imports(
        "llama.cpp",
        &[
            (&metadata(r#", "top_k": null"#), &format!("temperature: 0.5, {common}")),
            (&metadata(r#", "temperature": 2"#), &format!("temperature: 2, {common}")),
        ],
    );
    assert_refused(
        "llama.cpp",
        &metadata(r#", "general.sampling.new": 1"#),
        None,
        "general.sampling.new",
    );
    assert_refused("vllm", &metadata(""), None, "general.sampling.temp");
}

#[test]
fn a_request_with_no_sampling_settings_takes_the_defaults() {
    for (dialect, settings) in [
        ("llama.cpp", r#"{"input_prefix": "a", "input_suffix": "b"}"#),
        ("vllm", r#"{"prompt_embeds": "AAAA"}"#),
        ("vllm", r#"{"model": "m", "metadata": {"temperature": "0.7"}}"#),
        ("transformers", r#"{"stop_strings": ["a"]}"#),
    ] {
        let defaults = import(dialect, "{}", None).config_json();
        assert_eq!(import(dialect, settings, None).config_json(), defaults, "{settings}");
    }
}
