skip_unknown_tokens: true
logit_bias: {1: 2, 99: -1}
dry: {allowed_length: 1, breakers: [[5], [16777216, 0, 2, 16777216, 3, 16777216]]}
