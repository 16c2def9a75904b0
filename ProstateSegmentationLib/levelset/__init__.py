"""The second paper: SVM density estimation, learned priors and narrow-band evolution."""
