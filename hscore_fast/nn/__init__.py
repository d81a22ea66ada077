"""torch parts that can be used alone."""
