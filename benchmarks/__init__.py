"""Long runs and timings. Each module is one command: ``python -m benchmarks.NAME``."""
