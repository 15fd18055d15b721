use serde_json::Value;

use super::{log_softmax, number};

/// The ids that the rules keep, best first. `leeway` of 1 or -1 moves every boundary outward or
/// inward by as much as rounding may.
pub fn support(row: &[f32], rules: &Value, leeway: f64) -> Vec<usize> {
    let forced = row.contains(&f32::INFINITY);
    let lowest = if forced { f32::MAX } else { -1e30 };
    let mut ids: Vec<usize> = (0..row.len()).filter(|&id| row[id] > lowest).collect();
    ids.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap());
    for rule in rules.as_array().into_iter().flatten() {
        let z: Vec<f64> = ids.iter().map(|&id| if forced { 0.0 } else { row[id].into() }).collect();
        ids = kept(&z, rule, leeway).into_iter().map(|rank| ids[rank]).collect();
    }
    ids
}

fn kept(z: &[f64], rule: &Value, leeway: f64) -> Vec<usize> {
    let (value, temperature) = (rule["value"].as_f64().unwrap(), number(rule, "temperature", 1.0));
    let ln_pi =
        log_softmax(&z.iter().map(|logit| (logit - z[0]) / temperature).collect::<Vec<_>>());
    let entropy: f64 = ln_pi.iter().map(|u| -u * u.exp()).sum();
    let (ranks, fewest) = (0..z.len(), (number(rule, "min_keep", 0.0) as usize).max(1));
    let at_least = |cut: f64| {
        let cut = cut * (1.0 - 1e-6 - leeway * 2e-4);
        ranks.clone().filter(|&rank| rank < fewest || ln_pi[rank].exp() >= cut).collect()
    };
    let prefix = |mut order: Vec<usize>| {
        let mut mass = 0.0;
        let last = order.iter().position(|&rank| {
            mass += ln_pi[rank].exp();
            mass >= value - 1e-6 + leeway * 2e-5
        });
        order.truncate(last.map_or(z.len(), |last| fewest.max(last + 1)));
        order.sort();
        order
    };
    match rule["type"].as_str().unwrap() {
        "topm" => ranks.take(value as usize).collect(),
        "topp" => prefix(ranks.collect()),
        "minp" => at_least(value * ln_pi[0].exp()),
        "epsilon" => at_least(value),
        "eta" => at_least(value.min(value.sqrt() * (-entropy).exp())),
        "typical" => {
            let mut order: Vec<usize> = ranks.collect();
            order.sort_by(|&a, &b| {
                (ln_pi[a] + entropy).abs().total_cmp(&(ln_pi[b] + entropy).abs())
            });
            prefix(order)
        }
        "top_h" => {
            let best = log_softmax(&ln_pi[..z.len().min(100)]);
            let share = |count: usize| best[..count].iter().map(|u| -u * u.exp()).sum::<f64>();
            let most = value * share(best.len()) * (1.0 + 1e-6 + leeway * 2e-4);
            (0..best.len()).filter(|&rank| rank < fewest || share(rank + 1) <= most).collect()
        }
        "top_n_sigma" => {
            let mean = z.iter().sum::<f64>() / z.len() as f64;
            let variance =
                z.iter().map(|logit| (logit - mean).powi(2)).sum::<f64>() / z.len() as f64;
            let reach = value * variance.sqrt() + 1e-6 + leeway * 1e-6;
            ranks.filter(|&rank| z[0] - z[rank] <= reach).collect()
        }
        other => panic!("no rule {other}"),
    }
}
