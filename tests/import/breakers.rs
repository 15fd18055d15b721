use composimplex::Vocabulary;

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
    assert!(
        Vocabulary::new(&pieces).dry_breakers(&["a"]).unwrap_err().to_string().contains("80000")
    );
}
