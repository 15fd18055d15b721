{allowed_token_ids: [0, 2, 3], min_tokens: 2, min_length: 8, end_tokens: [0, 3], banned_sequences: [[3, 2]], threads: 0}
