model_name: HuggingFaceTB/SmolLM2-135M-Instruct
benchmark: CUSTOM
data_file: arithmetic.jsonl
stop_sequences: ["\n"]

sampler:
  max_new_tokens: 5

decoders:
  plain: {}
  preset: best_of_k

run:
  num_samples: 16
  held_out: true
  output_dir: results/arithmetic/{backend}
