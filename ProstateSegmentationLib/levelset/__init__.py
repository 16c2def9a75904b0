"""SVM density estimation, learned priors, narrow-band evolution and seed curves."""
