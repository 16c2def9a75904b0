"""The case: what it holds, its review state, and its one stored form."""
