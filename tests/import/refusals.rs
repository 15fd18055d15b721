use crate::common::*;

#[test]
fn a_setting_that_cannot_be_honoured_is_refused_by_name_unless_neutral() {
    for (dialect, key, neutral, other) in [
        ("transformers", "num_beams", "1", "4"),
        ("transformers", "guidance_scale", "1.0", "0"),
        ("transformers", "min_new_tokens", "0", "5"),
        ("transformers", "forced_bos_token_id", "null", "0"),
        ("transformers", "begin_suppress_tokens", "[]", "[1]"),
        ("transformers", "watermarking_config", "null", "{}"),
        ("transformers", "remove_invalid_values", "false", "true"),
        ("transformers", "penalty_alpha", "0", "0.6"),
        ("transformers", "repeat_penalty", "1", "1.1"),
        ("llama.cpp", "tfs_z", "1", "0.9"),
        ("llama.cpp", "grammar", r#""""#, r#""root ::= [a]""#),
        ("llama.cpp", "json_schema", "null", "{}"),
        ("llama.cpp", "ignore_eos", "false", "true"),
        ("llama.cpp", "reasoning_budget_tokens", "-1", "0"),
        ("llama.cpp", "logit_bias", "[[1, 1]]", r#"[["1", 1]]"#),
        ("llama.cpp", "logit_bias", "{}", r#"{"Hello": 1}"#),
        ("llama.cpp", "samplers", r#""kp""#, r#""kpi""#),
        ("llama.cpp", "samplers", r#""kk""#, r#""tt""#),
        ("llama.cpp", "samplers", "[]", r#"["top_q"]"#),
        ("llama.cpp", "repetition_penalty", "1", "1.1"),
        ("vllm", "min_tokens", "0", "1"),
        ("vllm", "bad_words", "[]", r#"["a"]"#),
        ("llama.cpp", "allowed_token_ids", "null", "[1]"),
        ("vllm", "use_beam_search", "false", "true"),
        ("vllm", "response_format", r#"{"type": "text"}"#, r#"{"type": "json_object"}"#),
        ("vllm", "text", r#"{"verbosity": "low"}"#, r#"{"format": {"type": "json_schema"}}"#),
        ("vllm", "tool_choice", r#""auto""#, r#"{"type": "function"}"#),
        ("vllm", "extra_body", "{}", r#"{"top_k": 1}"#),
        ("vllm", "vllm_xargs", "{}", r#"{"ngram_size": 30}"#),
        ("vllm", "composimplex", "null", r#""best_of_k""#),
        ("llama.cpp", "composimplex", "false", r#"{"K": 4}"#),
        ("llama.cpp", "dry", "0", r#"{"multiplier": 1}"#),
        ("vllm", "do_sample", "true", "false"),
    ] {
        import(dialect, &format!(r#"{{"{key}": {neutral}, "a_key_of_next_year": 1}}"#), None);
        assert_refused(dialect, &format!(r#"{{"{key}": {other}}}"#), None, key);
    }
}

#[test]
fn each_message_names_its_cause() {
    let many = |count| format!("{{{}}}", vec![r#""tfs_z": 0.5"#; count].join(","));
    for (dialect, settings, part) in [
        (
            "ollama",
            "{}",
            "unknown dialect \"ollama\". Allowed: transformers, llama.cpp, vllm, openai",
        ),
        ("llamacpp", "{}", "did you mean \"llama.cpp\"?"),
        ("vllm", "", "the settings are empty"),
        ("vllm", "```json\n{}\n```", "a Markdown fence"),
        ("vllm", "settings.json", "the settings must be a JSON object, but is \"settings.json\""),
        ("vllm", r#"{"top_p": 1, "top_p": 0.5}"#, "top_p is given twice"),
        ("vllm", "{\"stream\": true, // why\n\"top_k\": 1}", "Line 1 has a // or /* comment"),
        (
            "llama.cpp",
            "{\"dry_sequence_breakers\": [\u{201c}:\u{201d}]}",
            "Line 1 has a curly quote",
        ),
        ("vllm", r#"{"temperature": 0,5}"#, "a key with no value"),
        (
            "vllm",
            r#"{"top_a": 1, "repeat_penalty": 2, "temprature": 0}"#,
            r#""top_a", "repeat_penalty" (a key of the dialect llama.cpp), "temprature" (did you mean "temperature"?)"#,
        ),
        (
            "llama.cpp",
            r#"{"mirostat": 2, "mirostat_lr": 0.2}"#,
            r#""mirostat_lr" (did you mean "mirostat_eta"?)"#,
        ),
        (
            "llama.cpp",
            r#"{"mirostat": 2, "mirostat_ent": 3}"#,
            r#""mirostat_ent" (did you mean "mirostat_tau"?)"#,
        ),
        ("vllm", &many(1024), " more: remove"),
        ("vllm", &many(1025), "the limit is 1024"),
        ("llama.cpp", r#"{"repeat_penalty": 0}"#, "repeat_penalty must be a finite number above 0"),
        ("llama.cpp", r#"{"samplers": "kkkkkkkkkkkkkkkkk"}"#, "the limit is 16"),
        ("llama.cpp", r#"{"samplers": "top_k;top_p"}"#, "must use the letters"),
        ("llama.cpp", r#"{"samplers": "tk", "dynatemp_range": 1}"#, "top_k after the temperature"),
        ("llama.cpp", r#"{"dry_multiplier": 1}"#, "dry_sequence_breakers without the vocabulary"),
        (
            "transformers",
            r#"{"bad_words_ids": [[1, -2]]}"#,
            "bad_words_ids[0][1] must be a token id",
        ),
        ("transformers", r#"{"sequence_bias": [[1, 2]]}"#, "sequence_bias[0][0] must be a list"),
    ] {
        assert_refused(dialect, settings, None, part);
    }
}

#[test]
fn files_of_programs_with_no_dialect_get_one_message() {
    for dialect in ["transformers", "llama.cpp", "vllm"] {
        assert_refused(dialect, r#"{"mirostat": 1, "num_predict": 9}"#, None, "Ollama's settings");
        assert_refused(
            dialect,
            r#"{"model": "m", "options": {"top_k": 1}}"#,
            None,
            "Ollama's settings",
        );
        assert_refused(dialect, r#"{"temp": 2, "rep_pen": 1}"#, None, "SillyTavern's settings");
    }
}

#[test]
fn a_request_may_carry_other_tools_keys_that_change_nothing() {
    let request = |more: &str| {
        format!(
            r#"{{"prompt": "Hi", "samplers": "ey", "repeat_penalty": 1.2, "repeat_last_n": 99, "typical_p": 0.5,
                "num_predict": 9, "num_ctx": 99, "tfs": 1, "dynamic_temperature": true, {more}}}"#
        )
    };
    let expected =
        "repetition_penalty: 1.2, penalty_window: 99, support: {type: typical, value: 0.5}";
    let repeats =
        r#""rep_pen": 1.2, "repetition_penalty": 1.2, "rep_pen_range": 99, "typical": 0.5"#;
    assert_imports(
        "llama.cpp",
        &[(&request(repeats), expected), (&request(r#""rep_pen": 1"#), expected)],
    );
    assert_refused(
        "llama.cpp",
        &request(r#""rep_pen": 1.3"#),
        None,
        r#""rep_pen" (did you mean "repeat_penalty"?)"#,
    );
    assert_refused("llama.cpp", &request(r#""keep_alive": "5m""#), None, "Ollama's settings");
}
