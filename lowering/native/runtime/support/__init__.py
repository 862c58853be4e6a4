"""The runtime's own native code, written in the subset of Python that `subset` describes."""
