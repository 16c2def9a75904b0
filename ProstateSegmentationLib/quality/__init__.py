"""When a result may be wrong: the evidence, the flags and the header check."""
