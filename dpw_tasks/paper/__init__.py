"""The minimax Wasserstein and Fourier tests of the paper, as further statistics of exact counts."""
