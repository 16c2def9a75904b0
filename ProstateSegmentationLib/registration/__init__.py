"""Descriptors, finding the gland, and deformable registration."""
