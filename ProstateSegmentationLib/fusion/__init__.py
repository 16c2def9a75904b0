"""Label fusion: voting, non-local means, sparse propagation and manifold refinement."""
