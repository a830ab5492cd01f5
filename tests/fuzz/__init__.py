"""Fuzzing of the parsers in `gateway.core`. See docs/faults.md."""
