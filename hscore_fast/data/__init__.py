"""Users' files to clean series, and generated demo data."""
