use composimplex::{Decoder, Form, Logits, Vocabulary};
use proptest::prelude::*;
use serde_json::json;

const PIECES: [&[u8]; 9] = [b"a", b"\n", b".\n\n", b"x<", b"b", b"br", b">", b"", b"<b"];

#[test]
fn a_token_holds_a_breaker_or_heads_the_rest_of_one() {
    let breakers = Vocabulary::new(&PIECES).dry_breakers(&["\n", "", "<br>", ".", "\n"]).unwrap();
    // Token 8 starts "<br>" too, but no token spells the "r" that is left.
    assert_eq!(breakers, [vec![1], vec![2], vec![3, 5, 6]]);
}

#[test]
fn a_breaker_may_be_split_inside_a_character() {
    let pieces: [&[u8]; 2] = [b"\xa9", b"caf\xc3"];
    assert_eq!(Vocabulary::new(&pieces).dry_breakers(&["é"]).unwrap(), [[1, 0]]);
}

#[test]
fn the_hosts_tokenizer_splits_the_rest() {
    let vocabulary = Vocabulary::new(&PIECES);
    let by_length = |text: &[u8]| Ok(vec![text.len() as u32]);
    assert_eq!(vocabulary.tokenizer(&by_length).dry_breakers(&["<br>"]).unwrap(), [[3, 3], [8, 2]]);
    for tokens in [None, Some(vec![9])] {
        let tokenizer = |_: &[u8]| tokens.clone().ok_or("broken".into());
        let error = vocabulary.tokenizer(&tokenizer).dry_breakers(&["<br>"]).unwrap_err();
        assert_eq!(error.kind(), composimplex::ErrorKind::CallbackFailed);
        assert!(error.to_string().contains("the tokenizer failed on the DRY breaker \"<br>\""));
    }
}

#[test]
fn the_limits_hold() {
    let (long, pieces) = ("a".repeat(50), [b"a".as_slice(), &[b'a'; 40]]);
    let vocabulary = Vocabulary::new(&pieces);
    assert_eq!(vocabulary.dry_breakers(&[long.as_str(); 64]).unwrap(), [vec![0; 21], vec![1]]);
    assert!(vocabulary.dry_breakers(&["a"; 65]).unwrap_err().to_string().contains("limit is 64"));
    let pieces = vec![b"a".as_slice(); 80_001];
    assert_eq!(Vocabulary::new(&pieces[1..]).dry_breakers(&["a"]).unwrap().len(), 80_000);
    assert_eq!(Vocabulary::new(&pieces).dry_breakers(&["a"]).unwrap().len(), 1);
}

#[test]
fn breakers_too_many_to_list_are_packed_and_act_alike() {
    const FEW: [&[u8]; 9] = [b"a", b"\n", b"xu", b"ser", b"xs", b"ystem", b"\nu", b"top", b"b"];
    let texts = ["\n", "user", "system", "stop"];
    let many = [&FEW[..], &[b"xs".as_slice(), b"xu"].repeat(40_000)].concat();
    let settings = json!({"samplers": "d", "dry_multiplier": 1, "dry_allowed_length": 1, "dry_sequence_breakers": texts});
    let import = |pieces| {
        Decoder::import_with_vocabulary(
            "llama.cpp",
            &settings.to_string(),
            None,
            &Vocabulary::new(pieces),
        )
        .unwrap()
    };
    let (listed, packed) = (import(&FEW), import(&many));
    let breakers = Vocabulary::new(&many).dry_breakers(&texts).unwrap();
    assert_eq!(breakers.len(), 4);
    let by_hand = Decoder::new(
        &json!({"dry": {"multiplier": 1, "allowed_length": 1, "breakers": breakers}}).to_string(),
    );
    assert_eq!(by_hand.unwrap().config_json(), packed.config_json());
    assert_eq!(Decoder::new(&packed.config_json()).unwrap().config_json(), packed.config_json());

    let ln_q = |decoder: &Decoder, history: &[u32]| {
        let mut row = [0.0f32; FEW.len()];
        decoder.request(Logits::in_place(&mut row, Form::LogProb)).history(history).run().unwrap();
        row
    };
    for [first, second, next] in (0..9 * 9 * 9).map(|index| [index / 81, index / 9 % 9, index % 9])
    {
        let history = [first, second, 0, next, first, second, 0];
        assert_eq!(ln_q(&packed, &history), ln_q(&listed, &history), "{history:?}");
    }
    // After "xu" and "ser" the repeat is one token long, and otherwise three.
    for (second, penalty) in [(3, 1.0), (5, 1.75 * 1.75)] {
        let row = ln_q(&packed, &[2, second, 0, 8, 2, second, 0]);
        assert!((row[0] - row[8] - penalty).abs() < 1e-5, "{row:?}");
    }
}

#[test]
fn a_damaged_pack_is_refused() {
    for pack in [
        "[M]",
        "[M, 1]",
        "[M, M, 1]",
        "[M, 1, 0, M]",
        "[M, 16777215, 1, M]",
        "[M, 1, M, -1]",
        "[M, 1, M], [M, 1, M, 2]",
    ] {
        let config = format!("dry: {{breakers: [{}]}}", pack.replace('M', "16777216"));
        assert!(
            Decoder::new(&config).unwrap_err().to_string().starts_with("dry.breakers"),
            "{pack}"
        );
    }
}

/// The breakers by their definition, with the longest pieces for each tail.
fn plain_breakers(pieces: &[&[u8]], texts: &[&str]) -> Vec<Vec<u32>> {
    let spelt = |mut rest: &[u8]| {
        let mut tokens = Vec::new();
        while !rest.is_empty() {
            let fitting = (0..pieces.len())
                .filter(|&id| !pieces[id].is_empty() && rest.starts_with(pieces[id]));
            let id = fitting.min_by_key(|&id| usize::MAX - pieces[id].len())?;
            tokens.push(id as u32);
            rest = &rest[pieces[id].len()..];
        }
        Some(tokens)
    };
    let mut breakers = std::collections::BTreeSet::new();
    for (head, piece) in (0..).zip(pieces) {
        for text in texts.iter().map(|text| text.as_bytes()) {
            if piece.windows(text.len()).any(|part| part == text) {
                breakers.insert(vec![head]);
                continue;
            }
            let starts = (1..text.len()).filter(|&start| piece.ends_with(&text[..start]));
            breakers.extend(
                starts.filter_map(|start| Some([vec![head], spelt(&text[start..])?].concat())),
            );
        }
    }
    breakers.into_iter().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn breakers_follow_their_definition(
        pieces in prop::collection::vec("[abc]{0,6}", 1..40),
        texts in prop::collection::vec("[abc]{1,9}", 0..=64),
    ) {
        let pieces = Vec::from_iter(pieces.iter().map(String::as_bytes));
        let texts = Vec::from_iter(texts.iter().map(String::as_str));
        prop_assert_eq!(Vocabulary::new(&pieces).dry_breakers(&texts).unwrap(), plain_breakers(&pieces, &texts));
    }
}
