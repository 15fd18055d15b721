//! Problems from the whole stated range of settings. `make test-problems` runs 100,000 of each.

use composimplex::Logits;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference;

/// λ and both temperatures from 1e-4 to 1e4, and K from 1 to 4,096, all even in their logarithms.
fn any_objective() -> impl Strategy<Value = Value> {
    let scales = prop::array::uniform3(-4.0..=4.0);
    (wide_objectives(), scales, 0.0..12.5).prop_map(|(mut config, powers, draws)| {
        let [temperature, lambda, base] = powers.map(|power| json!(10f64.powf(power)));
        (config["temperature"], config["lambda"]) = (temperature, lambda);
        config["base_distribution"]["temperature"] = base;
        // A second utility keeps a K of its own.
        let terms = config["regularizers"].as_array_mut().unwrap();
        if let Some(k) = terms.iter_mut().find_map(|term| term.get_mut("K")) {
            *k = json!(f64::exp2(draws).round().min(4096.0));
        }
        config
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_exact_solver_reaches_the_references_optimum(row in rows(20), config in any_objective()) {
        assert_close(&q(&config, &row), &reference::solve(&row, &config));
        let rounds = decoder(&config).request(Logits::new(&row)).run().unwrap().iterations;
        prop_assert!(rounds < 400, "the search ran out of rounds");
    }

    #[test]
    fn mirror_ascent_gives_a_distribution(
        row in rows(1500),
        config in any_objective(),
        (steps, power, stops) in (1..60u32, -4.0..2.0, any::<bool>()),
    ) {
        let (lr, tol) = (allowed_lr(&config, 10f64.powf(power)), if stops { 1e-5 } else { 0.0 });
        assert_valid(&with_mirror_ascent(config, steps, lr, tol), &row);
    }
}
