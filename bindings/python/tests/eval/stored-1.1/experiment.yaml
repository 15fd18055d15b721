# Release 1.1 stored results.jsonl and summary.json from this file. Its "greedy" drew at temperature 1, with
# no start token. It measured each decoder on its own support, and kept no weights for the distinct samples.
model_name: model
benchmark: CUSTOM
data_file: task.jsonl
stop_sequences: ["\n"]
sampler: {temperature: 1, max_new_tokens: 1, logit_bias: {1: 1, 2: 1}}
decoders:
  greedy: greedy
  distinct: {top_k: 4, draws: distinct}
run: {num_samples: 3, output_dir: .}
evaluation: {metrics: [pass_at_k, sc_at_3, kl_q_p, entropy, topm_coverage, throughput]}
