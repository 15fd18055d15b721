//! The text that users keep in their snapshot tests, and comparing a row with it.

use composimplex::{ErrorKind, Form, Logits, Snapshot};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::*;

fn of(probabilities: &[f32]) -> Snapshot {
    Snapshot::new(&logs(probabilities)).unwrap()
}

fn failure(result: Result<impl std::fmt::Debug, composimplex::Error>) -> (ErrorKind, String) {
    let error = result.unwrap_err();
    (error.kind(), error.to_string())
}

#[test]
fn it_lists_the_best_tokens_and_the_mass_left_out() {
    let row = of(&[0.15, 0.0, 0.5, 0.05, 0.3]);
    assert_eq!(row.render(2, 3).unwrap(), "2: 0.500\n4: 0.300\nrest: 0.200\n");
    assert_eq!(
        row.render(usize::MAX, 2).unwrap(),
        "2: 0.50\n4: 0.30\n0: 0.15\n3: 0.05\nrest: 0.00\n"
    );
    assert_eq!(of(&[0.0, 1.0]).render(9, 6).unwrap(), "1: 1.000000\nrest: 0.000000\n");
}

#[test]
fn tokens_that_print_alike_go_by_id_and_zeros_are_left_out() {
    let row = of(&[0.003, 0.246, 0.254, 0.494, 0.003]);
    assert_eq!(row.render(9, 2).unwrap(), "3: 0.49\n1: 0.25\n2: 0.25\nrest: 0.01\n");
    assert_eq!(row.render(2, 2).unwrap(), "3: 0.49\n1: 0.25\nrest: 0.26\n");
    assert_eq!(of(&[0.001; 1000]).render(9, 2).unwrap(), "rest: 1.00\n");
}

#[test]
fn the_last_bits_of_a_uniform_row_change_no_digit() {
    for (vocab, digits, printed) in
        [(4, 1, "0.3"), (8, 2, "0.13"), (32, 4, "0.0313"), (128, 6, "0.007813")]
    {
        let mut row = ln_q("{}", &vec![0.0; vocab]);
        (row[0], row[1]) = (row[0].next_down().next_down(), row[1].next_up().next_up());
        let text = Snapshot::new(&row).unwrap().render(2, digits).unwrap();
        assert!(text.starts_with(&format!("0: {printed}\n1: {printed}\n")), "{text}");
    }
}

#[test]
fn a_solved_candidate_list_gives_the_dense_rows_text() {
    let (mut logits, ids) = ([1.0f32, 7.0, 2.0, 0.0], [5, 900, 2, 3]);
    let solver = decoder("best_of_k");
    let candidates = Logits::in_place(&mut logits, Form::LogProb).candidates(&ids, 6);
    solver.request(candidates).run().unwrap();
    let dense = ln_q("best_of_k", &[NEVER, NEVER, 2.0, 0.0, NEVER, 1.0]);
    assert_eq!(
        Snapshot::with_candidates(&logits, &ids).unwrap().render(9, 5),
        Snapshot::new(&dense).unwrap().render(9, 5)
    );
    Snapshot::with_candidates(&[NEVER, 0.0, NEVER], &[u32::MAX, 4, 4]).unwrap();
}

#[test]
fn a_row_that_is_not_ln_q_is_refused() {
    let half = 0.5f32.ln();
    for (result, cause) in [
        (Snapshot::new(&[2.0, 1.0, 0.0]), "add up to 11.1"),
        (Snapshot::new(&[0.5, 0.5]), "not ln q"),
        (Snapshot::new(&[NEVER, NEVER]), "add up to 0.0"),
        (Snapshot::new(&[f32::INFINITY]), "not ln q"),
        (Snapshot::new(&[0.0, f32::NAN]), "token 1 is NaN"),
        (Snapshot::with_candidates(&[half, half], &[3, 3]), "3 is listed twice"),
        (Snapshot::with_candidates(&[0.0], &[u32::MAX]), "id -1"),
    ] {
        let (kind, message) = failure(result);
        assert!(kind == ErrorKind::InvalidLogits && message.contains(cause), "{message}");
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    let row = of(&[1.0]);
    for ((kind, message), cause) in [
        (failure(Snapshot::new(&[])), "is 0"),
        (failure(Snapshot::with_candidates(&[0.0], &[1, 2])), "ids has length 2"),
        (failure(row.render(0, 4)), "max_tokens"),
        (failure(row.render(1, 0)), "digits"),
        (failure(row.render(1, 7)), "digits"),
        (failure(row.compare("rest: 1", -0.1)), "tolerance"),
        (failure(row.compare("rest: 1", f64::NAN)), "tolerance"),
    ] {
        assert!(kind == ErrorKind::InvalidArgument && message.contains(cause), "{message}");
    }
}

#[test]
fn the_tolerance_counts_from_the_texts_own_rounding() {
    let text = "0: 0.600\n1: 0.400\nrest: 0.000\n";
    assert!(of(&[0.6004, 0.3996]).compare(text, 0.0).is_ok());
    assert!(of(&[0.6006, 0.3994]).compare(text, 0.0).is_err());
    assert!(of(&[0.6104, 0.3896]).compare(text, 0.01).is_ok());
    assert!(of(&[0.6106, 0.3894]).compare(text, 0.01).is_err());
    assert!(of(&[0.61, 0.39]).compare("0: 0.6\n1: 0.400\nrest: 0", 0.0).is_err());
    assert!(of(&[0.99, 0.01]).compare("0: 1\nrest: 0", 0.0).is_err());
}

#[test]
fn it_says_what_differs_largest_first() {
    let differs = |row: &[f32], text| {
        let (kind, message) = failure(of(row).compare(text, 1e-4));
        assert_eq!(kind, ErrorKind::SnapshotDiffers);
        message.strip_prefix("the row differs from the snapshot: ").unwrap().to_owned()
    };
    assert_eq!(
        differs(&[0.6, 0.35, 0.05], "0: 0.50\n7: 0.50\nrest: 0.00"),
        "token 7 has 0.00, not 0.50; the rest has 0.40, not 0.00; token 0 has 0.60, not 0.50"
    );
    // The listed tokens and the rest are as they were, but the tail has gathered on one token.
    assert_eq!(
        differs(&[0.4, 0.2, 0.4], "0: 0.40\n1: 0.20\nrest: 0.40"),
        "token 2 has 0.40, and is not listed"
    );
    assert!(
        differs(&[0.1; 10], "rest: 1.00")
            .ends_with("token 4 has 0.10, and is not listed; and 5 more")
    );
}

#[test]
fn a_text_is_read_as_people_save_it() {
    for text in [
        "\u{feff}0: 0.75\r\n1: 0.25\r\nrest: 0.00\r\n",
        "\n\t\t0: 0.75\n\t\t1: 0.25\n\t\trest: 0.00\n\t",
        "# After: Hello\n0 : .75  # \" world\"\n\n1:0.25\nrest: 0",
    ] {
        of(&[0.75, 0.25]).compare(text, 0.0).unwrap();
        assert_eq!(failure(of(&[0.25, 0.75]).compare(text, 0.0)).0, ErrorKind::SnapshotDiffers);
    }
}

#[test]
fn a_damaged_text_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "no `rest` line"),
        ("0: 1.00\n", "no `rest` line"),
        ("<<<<<<< HEAD\n0: 1.0\nrest: 0.0", "line 1 of the snapshot is not `ID: PROBABILITY`"),
        ("\n-1: 1.0\nrest: 0.0", "line 2 of the snapshot is not"),
        ("0: 1,00\nrest: 0.00", "line 1 of the snapshot needs a probability"),
        ("0: 1.0\nrest: NaN", "line 2 of the snapshot needs a probability"),
        ("0: 1.0\nrest: 1e-9", "plain decimals"),
        ("0: 100.0\nrest: 0.0", "needs a probability"),
        ("0: 0.5\n0: 0.5\nrest: 0.0", "token 0 twice"),
        ("0: 1.0\nrest: 0.0\nrest: 0.0", "line 3 of the snapshot gives `rest` a second time"),
    ] {
        let (kind, message) = failure(of(&[1.0]).compare(text, 0.0));
        assert!(kind == ErrorKind::InvalidArgument && message.contains(cause), "{message}");
    }
}

#[test]
fn the_manual_shows_the_example_that_runs() {
    assert!(include_str!("../../docs/snapshots.md").contains(include_str!("snapshot_example.rs")));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_row_matches_its_own_text_in_any_order(
        logits in prop::collection::vec(-12.0f32..4.0, 1..60),
        max_tokens in 1..70usize,
        digits in 1..=6usize,
    ) {
        let mut row = ln_q("{}", &logits);
        let text = Snapshot::new(&row).unwrap().render(max_tokens, digits).unwrap();
        row.reverse();
        let ids: Vec<u32> = (0..row.len() as u32).rev().collect();
        let reversed = Snapshot::with_candidates(&row, &ids).unwrap();
        prop_assert_eq!(reversed.compare(&text, 0.0), Ok(()));
        prop_assert_eq!(reversed.render(max_tokens, digits).unwrap(), text);
    }
}
