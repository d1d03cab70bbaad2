"""One module per library that is timed. Each is imported only by its own worker process."""
