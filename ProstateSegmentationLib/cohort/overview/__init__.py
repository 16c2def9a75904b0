"""The files that show a whole cohort: its tables, statistics, index page and data set."""
