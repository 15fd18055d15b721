preset: best_of_k
guidance: -0.5
base_distribution: {type: second_row, temperature: 2}
chooser: gumbel
