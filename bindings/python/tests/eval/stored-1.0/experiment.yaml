# Release 1.0 stored results.jsonl from this file and task.csv, which it misread in three ways.
model_name: HuggingFaceTB/SmolLM2-135M-Instruct
benchmark: CUSTOM
data_file: task.csv
stop_sequences: [","]
sampler: {max_new_tokens: 3}
decoders:
  greedy: greedy
  penalised: {preset: best_of_k, repetition_penalty: 1.1}
run: {num_samples: 2, output_dir: .}
evaluation: {metrics: [pass_at_k]}
