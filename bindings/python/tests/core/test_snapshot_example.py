import numpy as np

import libcomposimplex as csx


def test_my_decoder():
    row = np.array([2, 1, 0, -1], np.float32)
    csx.Decoder({"top_k": 3}).solve(row)
    # csx.render_snapshot(row, max_tokens=2) wrote this text.
    csx.assert_snapshot(row, "0: 0.6652\n1: 0.2447\nrest: 0.0900\n")
