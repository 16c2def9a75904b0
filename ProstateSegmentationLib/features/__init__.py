"""The Gabor bank, patch signatures and subclass discriminant analysis."""
