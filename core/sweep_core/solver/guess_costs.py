"""What a guess's terms cost, as shares of the chance to win if it is safe.

`python -m benchmarks.fit_lookahead` fits them. A negative cost is a gain.
"""

import numpy as np

# In the order of the terms in `kernels/lookahead.py`. The columns are for one move, and for four.
COSTS = {
    "its own risk, beyond losing at once": (-0.28, -0.157),
    "the chance of a 50/50 that it rules out, with one wall unknown": (-0.562, -0.606),
    "the same, with more walls unknown": (-0.524, -0.561),
    "the risk of a guess straight after it": (0.349, 0.423),
    "that risk times its own": (2.91, 1.979),
    "how much riskier that guess's runner-up is": (0.122, -0.076),
    "the risk of later guesses": (0.0, 0.402),
    "the log of one more than the safe moves that it gives": (0.003, -0.015),
    "one over the safe moves in hand where the search ends": (0.061, 0.056),
    "the doubt that it adds beside numbers": (0.004, 0.008),
    "the doubt that it adds in dead cells": (0.017, 0.013),
}
QUICK_COSTS, DEEP_COSTS = np.array(list(COSTS.values())).T.copy()
