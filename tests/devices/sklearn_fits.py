"""Fits on scikit-learn-intelex's GPU path, six of each kind, in the order of the arguments."""

import sys

import numpy as np
import vramtrace
from sklearnex import config_context
from sklearnex.cluster import DBSCAN


def fit(dtype):
    points = np.repeat([[0, 0], [9, 9]], 20, axis=0).astype(dtype)
    with config_context(target_offload="gpu", allow_fallback_to_host=False):
        assert len(set(DBSCAN(eps=1).fit(points).labels_)) == 2


for dtype in sys.argv[1:]:
    for _ in range(6):
        with vramtrace.run(dtype):
            fit(dtype)
