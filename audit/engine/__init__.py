"""Plan a job, process its units on threads or Ray, and keep the results in a run folder."""
