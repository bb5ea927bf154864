"""The programs that the benchmarks time. None knows of unspin unless it says so."""
