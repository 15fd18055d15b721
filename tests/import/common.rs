use composimplex::{Decoder, ErrorKind, Form, Logits};

#[track_caller]
pub fn import(dialect: &str, settings: &str, overrides: Option<&str>) -> Decoder {
    Decoder::import(dialect, settings, overrides)
        .unwrap_or_else(|error| panic!("{settings:.200}: {error}"))
}

/// `expected` is a config's keys, without the braces.
#[track_caller]
pub fn assert_config(decoder: &Decoder, expected: &str) {
    let found = decoder.config_json();
    assert_eq!(found, Decoder::new(&format!("{{{expected}}}")).unwrap().config_json());
    assert_eq!(found, Decoder::new(&found).unwrap().config_json());
}

#[track_caller]
pub fn assert_imports(dialect: &str, cases: &[(&str, &str)]) {
    for (settings, expected) in cases {
        assert_config(&import(dialect, settings, None), expected);
    }
}

#[track_caller]
pub fn assert_refused(dialect: &str, settings: &str, overrides: Option<&str>, part: &str) {
    let error = Decoder::import(dialect, settings, overrides).expect_err(settings);
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::InvalidConfig);
    assert!(message.contains(part) && message.len() < 512, "{settings:.200} gave: {message}");
}

#[track_caller]
pub fn assert_q(decoder: &Decoder, history: &[u32], logits: &[f32], expected: &[f32]) {
    let mut q = logits.to_vec();
    decoder.request(Logits::in_place(&mut q, Form::Prob)).history(history).run().unwrap();
    assert!(q.iter().zip(expected).all(|(q, expected)| (q - expected).abs() < 1e-5), "{q:?}");
}
