# A first run on prompts of your own: top-k sampling against Best-of-K at two values of lambda.
model_name: HuggingFaceTB/SmolLM2-135M-Instruct
benchmark: CUSTOM
data_file: quiz.jsonl
chat_template: {enabled: true}

sampler:
  temperature: 0.5
  support: {type: topm, value: 200}
  max_new_tokens: 20

decoders:
  top-k: {}
  Best-of-K: {preset: best_of_k, sweep: {lambda: [1, 2]}}

run:
  num_samples: 4
  output_dir: results/quiz/{backend}

evaluation:
  match: contains
  metrics: [pass_at_1, pass_at_4, all_pass_at_4, semantic_reasoning_diversity, kl_q_p, throughput]

transformers:
  batch_size: 48
