"""What a guess's terms cost, as shares of the chance to win if it is safe.

`python -m benchmarks.fit_lookahead` fits them. A negative cost is a gain.
"""

import numpy as np

# In the order of the terms in `kernels/lookahead.py`. The columns are for one move, and for four.
COSTS = {
    "its own risk, beyond losing at once": (-0.15, -0.15),
    "the chance of a 50/50 that it rules out, with one wall unknown": (-0.64, -0.64),
    "the same, with more walls unknown": (-0.68, -0.68),
    "the risk of a guess straight after it": (0.36, 0.36),
    "that risk times its own": (2.0, 2.0),
    "how much riskier that guess's runner-up is": (0.0, 0.0),
    "the risk of later guesses": (0.0, 0.39),
    "the log of one more than the safe moves that it gives": (-0.009, -0.009),
    "one over the safe moves in hand where the search ends": (0.06, 0.06),
    "the doubt that it adds beside numbers": (0.01, 0.01),
    "the doubt that it adds in dead cells": (0.022, 0.022),
}
QUICK_COSTS, DEEP_COSTS = np.array(list(COSTS.values())).T.copy()
