support: [top_h, penalties, {type: xtc, threshold: 0.2}, dry]
dry: {breakers: [1, [2, 3]]}
presence_penalty: 1
penalties_skip_prompt: [presence]
dynamic_temperature: 0.5
min_keep: 2
no_repeat_ngram: 3
sequence_bias: [{tokens: [1, 2], bias: -1}]
banned_sequences: [[0]]
