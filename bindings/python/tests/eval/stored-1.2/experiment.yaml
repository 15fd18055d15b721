# Release 1.2 stored results.jsonl and summary.json from this file. It was given "added" in a second run.
model_name: model
benchmark: CUSTOM
data_file: task.jsonl
stop_sequences: ["\n"]
sampler: {max_new_tokens: 1, logit_bias: {1: 1, 2: 1}}
decoders:
  greedy: greedy
  distinct: {top_k: 4, draws: distinct}
  added: {top_p: 0.9, chooser: gumbel}
run: {num_samples: 3, output_dir: .}
evaluation: {metrics: [pass_at_k, sc_at_3, kl_q_p, entropy, topm_coverage]}
