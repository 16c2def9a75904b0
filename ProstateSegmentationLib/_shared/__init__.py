"""Arrays, files, threads and progress: what every other package may use."""
