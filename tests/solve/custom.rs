//! A user's own regulariser.

use std::error::Error;
use std::sync::Arc;

use composimplex::{Decoder, ErrorKind, Form, Iterate, Logits, Regularizer};

use crate::common::*;

/// A regulariser from each token's derivative; `None` fails.
struct PerToken(fn(&Iterate<'_>, usize) -> Option<f32>);

impl Regularizer for PerToken {
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        for (index, slope) in gradient.iter_mut().enumerate() {
            *slope += self.0(at, index).ok_or("no luck")?;
        }
        Ok(())
    }
}

type Gradient = dyn Fn(&Iterate<'_>, &mut [f32]) + Send + Sync;

/// A regulariser that cannot fail, and what it declares.
pub struct Term {
    pub gradient: Box<Gradient>,
    pub is_sum: bool,
    pub history: usize,
}

impl Term {
    pub fn new(gradient: impl Fn(&Iterate<'_>, &mut [f32]) + Send + Sync + 'static) -> Self {
        Self { gradient: Box::new(gradient), is_sum: false, history: 0 }
    }

    pub fn of_tokens(slope: impl Fn(&Iterate<'_>, usize) -> f32 + Send + Sync + 'static) -> Self {
        Self::new(move |at, out| {
            out.iter_mut().enumerate().for_each(|(v, out)| *out = slope(at, v))
        })
    }

    pub fn in_config(self, config: &str) -> Decoder {
        Decoder::with_regularizers(config, &[("custom", Arc::new(self))]).unwrap()
    }
}

impl Regularizer for Term {
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        (self.gradient)(at, gradient);
        Ok(())
    }

    fn is_sum_over_tokens(&self) -> bool {
        self.is_sum
    }

    fn history(&self) -> usize {
        self.history
    }
}

pub fn with(config: &str, slope: fn(&Iterate<'_>, usize) -> Option<f32>) -> Decoder {
    Decoder::with_regularizers(config, &[("custom", Arc::new(PerToken(slope)))]).unwrap()
}

#[test]
fn custom_terms_mix_with_built_in_ones() {
    let kl = Arc::new(PerToken(|at, v| Some((at.q[v] / at.p[v]).ln() + 1.0)));
    let quadratic = Arc::new(PerToken(|at, v| Some(at.q[v])));
    let own = "{preset: best_of_k, regularizers: [{type: custom, name: a}, coverage, {type: custom, name: b}]}";
    let own = Decoder::with_regularizers(own, &[("b", quadratic), ("a", kl)]).unwrap();
    let built_in = decoder("{preset: best_of_k, regularizers: [kl, coverage, quadratic]}");

    let [(found, own_gap), (expected, tighter_gap)] = [own, built_in].map(|decoder| {
        let mut row = recorded_row(0);
        let outcome = decoder.request(Logits::in_place(&mut row, Form::Prob)).gap().run().unwrap();
        (row.into_iter().map(f64::from).collect::<Vec<_>>(), outcome.gap.unwrap())
    });
    assert_close(&found, &expected);
    assert!(own_gap >= tighter_gap && own_gap < 10.0);
}

#[test]
fn it_sees_the_ids_and_logits_of_the_support_and_may_call_the_library() {
    let config = "{top_k: 2, logit_bias: {3: 1}, lambda: 2, regularizers: [entropy, custom]}";
    let decoder = with(config, |at, v| {
        assert_eq!((at.ids, at.logits), (&[1, 3][..], &[2.0, 2.0][..]));
        assert_eq!(decoder("greedy").sample(&[0.0, 1.0], 0, 0), Ok(1));
        Some(if at.ids[v] == 3 { 3f32.ln() } else { 0.0 })
    });
    let mut row = [0.0, 2.0, 0.0, 1.0];
    decoder.solve(&mut row).unwrap();
    assert_close(&row.map(|u| f64::from(u).exp()), &[0.0, 0.75, 0.0, 0.25]);
}

#[test]
fn a_failure_or_a_gradient_that_is_not_finite_fails_the_row() {
    let config = "regularizers: [custom]";
    let cases = [
        (with(config, |_, _| None), "custom regulariser \"custom\" failed: no luck"),
        (with(config, |_, _| Some(f32::NAN)), "gave token 1 a gradient that is not finite"),
        (
            with(config, |_, v| Some([0.0, f32::INFINITY][v])),
            "gave token 2 a gradient that is not finite",
        ),
    ];
    for (decoder, cause) in cases {
        let mut row = [NEVER, 1.0, 2.0];
        let error = decoder.solve(&mut row).unwrap_err();
        assert_eq!((error.kind(), row), (ErrorKind::RegularizerFailed, [NEVER, 1.0, 2.0]));
        assert!(error.to_string().ends_with(cause), "{error}");
    }
}

#[test]
fn a_term_needs_a_regulariser_of_its_name() {
    let error = Decoder::new("regularizers: [{type: custom, name: mine}]").unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidConfig && error.to_string().contains("\"mine\""));
}
