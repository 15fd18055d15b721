# The MATH-500 study in docs/results.md, for `tune`. short.py prints the task.
model_name: HuggingFaceTB/SmolLM2-1.7B-Instruct
benchmark: MATH
data_file: short.jsonl
dtype: float32
chat_template: {enabled: true}

decoders:
  plain: {}
  preset: best_of_k
  preset at lambda 4: {preset: best_of_k, lambda: 4}

run:
  num_samples: 16
  output_dir: results/math500/1.7B
