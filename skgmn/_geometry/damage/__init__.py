"""Finding and undoing damage, so that rows are ordered by what they showed before it."""
