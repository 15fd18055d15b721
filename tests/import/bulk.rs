//! What is never used may have any size, depth and content.

use crate::common::*;
use crate::vllm::WINDOWS;

const MIB: usize = 1 << 20;

#[test]
fn unused_fields_are_skipped_whatever_they_hold() {
    let nested =
        |depth: usize| r#"{"properties": {"a": "#.repeat(depth) + "1" + &"}}".repeat(depth);
    for field in [
        format!(r#""messages": [{{"image_url": "{}"}}]"#, "A".repeat(2 * MIB)),
        format!(r#""tools": [{}]"#, nested(20)),
        format!(r#""unheard_of": {}"#, nested(100_000)),
        format!(r#""prompt": [{}1]"#, "1,".repeat(MIB)),
        r#""messages": [{"content": "cut \ud83d"}], "user": "\ud83d", "\ud83d": 1e999"#.to_owned(),
    ] {
        let settings = format!("\u{feff}{{\"top_k\": 3, {field}, \"temperature\": 2}}\r\n");
        assert_config(
            &import("vllm", &settings, None),
            &format!("top_k: 3, temperature: 2, {WINDOWS}"),
        );
    }
}

#[test]
fn bulk_hides_no_fault() {
    let bulk = "A".repeat(MIB);
    for (settings, part) in [
        (format!(r#"{{"grammar": "{bulk}"}}"#), "cannot honour the settings \"grammar\""),
        (
            format!(
                r#"{{"response_format": {{"type": "json_schema", "x": "{bulk}", "top_k": 1}}}}"#
            ),
            "response_format",
        ),
        (format!(r#"{{"prompt": "{bulk}", "top_k": 1"#), "invalid JSON: EOF"),
        (format!(r#"{{"logit_bias": {{"{bulk}": 1}}}}"#), "(1 MiB)"),
        (format!("prompt: {bulk}"), "must be a JSON object"),
        (String::from_utf8(vec![b' '; 128 * MIB + 1]).unwrap(), "(128 MiB)"),
    ] {
        assert_refused("vllm", &settings, None, part);
    }
}
