"""Running a cohort: what each case needs, and the processes that do it."""
