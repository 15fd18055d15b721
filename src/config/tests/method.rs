use super::{assert_refusal_has, assert_refusals, load, refusal};
use crate::solver::Method::{self, *};
use crate::solver::Optimizer;

const ASCENT: Method = MirrorAscent(Optimizer { steps: 50, lr: 0.5, tol: 1e-5 });

#[track_caller]
fn method(keys: &str) -> Method {
    load(&format!("{{{keys}}}")).method
}

#[test]
fn a_closed_form_wins_unless_mirror_ascent_is_asked_for() {
    for list in
        ["[entropy]", "[kl]", "[quadratic]", "[{type: kl, alpha: 1}, {type: custom, alpha: 0}]"]
    {
        for solver in ["auto", "closed_form", "exact"] {
            assert_eq!(
                method(&format!("regularizers: {list}, solver: {solver}, optimizer: {{}}")),
                ClosedForm
            );
        }
        assert_eq!(method(&format!("regularizers: {list}, solver: mirror_ascent")), ASCENT);
    }
}

#[test]
fn without_a_closed_form_the_optimizer_key_decides() {
    for list in ["[js]", "[coverage]", "[kl, entropy]"] {
        let keys = format!("regularizers: {list}");
        assert_eq!(method(&keys), Exact);
        assert_eq!(method(&format!("{keys}, optimizer: {{}}")), ASCENT);
        assert_eq!(method(&format!("{keys}, optimizer: mirror_ascent")), ASCENT);
        assert_eq!(method(&format!("{keys}, optimizer: {{}}, solver: exact")), Exact);
        assert_refusal_has(
            &format!("{keys}\nsolver: closed_form"),
            "closed_form needs entropy, kl_to_base or quadratic",
        );
    }
}

#[test]
fn three_settings_are_greedy_under_every_solver() {
    for solver in ["auto", "closed_form", "mirror_ascent", "exact"] {
        for keys in [
            "temperature: 0, regularizers: [js, custom]",
            "lambda: 0, regularizers: [js]",
            "regularizers: []",
        ] {
            assert_eq!(method(&format!("solver: {solver}, {keys}")), Greedy);
        }
    }
}

#[test]
fn softmax_is_greedy_only_at_temperature_zero_and_takes_no_terms() {
    assert_eq!(method("solver: softmax, temperature: 0"), Greedy);
    assert_eq!(method("solver: softmax, lambda: 0"), ScoreSoftmax);
    assert_eq!(method("solver: softmax, preset: best_of_k, regularizers: []"), ScoreSoftmax);
    assert_eq!(load("solver: softmax").terms, []);
    for keys in ["regularizers: [entropy]", "preset: best_of_k"] {
        assert_refusal_has(&format!("solver: softmax\n{keys}"), "write regularizers: []");
    }
}

#[test]
fn a_custom_term_is_solved_as_a_built_in_one_is() {
    assert_eq!(method("regularizers: [custom]"), Method::Exact);
    assert_eq!(method("regularizers: [custom], solver: exact, optimizer: {}"), Method::Exact);
    assert_eq!(method("regularizers: [custom], optimizer: {}"), ASCENT);
    assert_eq!(method("regularizers: [custom], solver: mirror_ascent"), ASCENT);
    assert_eq!(method("regularizers: [custom], preset: best_of_k"), method("preset: best_of_k"));
    assert_refusal_has("{regularizers: [custom], solver: closed_form}", "use auto, exact or");
}

#[test]
fn a_custom_term_without_weight_stays_in_the_long_form() {
    let config = load("regularizers: [{type: custom, name: off, alpha: 0}, {type: kl, alpha: 1}]");
    assert!(config.to_json().contains("\"off\""));
    assert_eq!(load(&config.to_json()), config);
}

#[test]
fn a_step_that_cannot_converge_is_refused() {
    assert_eq!(
        refusal("{preset: best_of_k, lambda: 10, optimizer: {lr: 0.5}}"),
        "mirror ascent cannot converge with optimizer.lr 0.5 at lambda 10; use an lr below 0.4, or solver: exact"
    );
    for (list, limit) in
        [("[entropy]", 4.0), ("[kl, entropy]", 4.0), ("[js]", 8.0), ("[js, quadratic]", 16.0)]
    {
        let keys = format!("solver: mirror_ascent, regularizers: {list}");
        assert_eq!(method(&format!("{keys}, lambda: {}", limit - 0.001)), ASCENT);
        assert_refusal_has(&format!("{{{keys}, lambda: {limit}}}"), "use an lr below 0.5");
    }
    assert_refusal_has("{regularizers: [kl, custom], lambda: 8, optimizer: {}}", "below 0.5");
}

#[test]
fn the_step_is_judged_only_where_it_would_be_taken() {
    let steep = "lambda: 100, optimizer: {lr: 1}";
    assert_eq!(method(steep), ClosedForm);
    assert_eq!(method(&format!("{steep}, regularizers: [js], solver: exact")), Exact);
    assert_eq!(method(&format!("{steep}, regularizers: [js], temperature: 0")), Greedy);
}

#[test]
fn optimizer_settings_are_read_and_checked() {
    let expected = MirrorAscent(Optimizer { steps: 10_000, lr: 0.25, tol: 0.0 });
    assert_eq!(
        method("solver: mirror_ascent, optimizer: {steps: 1e4, lr: 0.25, tol: 0}"),
        expected
    );
    assert_refusals(&[
        ("optimizer: {steps: 0}", "optimizer.steps must be an integer from 1 to 10000, but is 0"),
        (
            "optimizer: {steps: 10001}",
            "optimizer.steps must be an integer from 1 to 10000, but is 10001",
        ),
        ("optimizer: {lr: 0}", "optimizer.lr must be a finite number above 0, but is 0"),
        ("optimizer: {tol: -1}", "optimizer.tol must be a finite number, at least 0, but is -1"),
    ]);
    assert_refusal_has("optimizer: adam", "unknown optimizer.name \"adam\"");
    assert_refusal_has("solver: exct", "did you mean \"exact\"?");
}
