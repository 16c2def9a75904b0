"""Making, changing and checking atlas libraries."""
