"""The figures of the gland, its lesions and sectors, and agreement with a reference."""
