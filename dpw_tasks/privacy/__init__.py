"""The privacy kernel: the only way from an exact value to a released one. Read it in this order.

- `definitions`: which tables are neighbours, and the measure of loss.
- `sensitive`: an exact value, together with how far one row can move it.
- `grant`: the right to spend what the ledger charged, and no more.
- `mechanisms`: OpenDP's samplers, which a grant alone calls.
- `thresholded`: the one sampler that has a delta, for the names of categories.
- `conversion`: the epsilon that a rho gives at a delta.
"""
