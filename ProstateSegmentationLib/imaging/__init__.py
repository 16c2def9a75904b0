"""Reading scans, the working grid and intensity normalisation."""
