model_name: ignored
sampler:
  temperature: &heat 0.5
  support:
    - {type: topm, value: 200}
    - {type: typical, typical_p: "0.9", temperature: *heat}
  base_distribution: {<<: {type: softmax}, temperature: 1.0}
  lambda: 1
  regularizers:
    - {type: kl_to_base, alpha: 0.5}
    - {type: coverage, alpha: 0.25, weight_mode: topm_l2, top_m: 8}
    - {type: diversity_gap, alpha: 0.25, gap_tau: 2, normalize: false, K: 4}
  optimizer: {name: mirror_ascent, steps: 10, lr: 1e-1, tol: 0}
  chooser: argmax  # the mode
