# The first study in docs/results.md, for `tune` and then `eval`. arithmetic.py prints the task.
model_name: HuggingFaceTB/SmolLM2-135M-Instruct
benchmark: CUSTOM
data_file: arithmetic.jsonl
stop_sequences: ["\n"]

sampler:
  max_new_tokens: 5

decoders:
  plain:
    sweep: {draws: [independent, spread, distinct]}
  preset:
    preset: best_of_k
    sweep: {draws: [independent, spread]}
  tuned:   # what `tune` prints, for either kind of draws
    temperature: 1.5
    top_k: 200
    min_p: 0.1
    sweep: {draws: [independent, spread, distinct]}

run:
  num_samples: 16
  held_out: true
  output_dir: results/arithmetic/{backend}

evaluation:
  metrics: [pass_at_k, sc_at_16, distinct_answers]

transformers:
  batch_size: 256
