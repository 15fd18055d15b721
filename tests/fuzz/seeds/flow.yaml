{Top-K: 3, regularizers: [js, sparsemax, {type: custom, name: custom}], threads: 1}
