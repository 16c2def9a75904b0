"""The parts of a batch run: its cases, workers, stored results and summary."""
