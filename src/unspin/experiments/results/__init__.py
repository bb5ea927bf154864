"""Judges whether one run's results agree with those of reference runs, in bounded memory and without NumPy."""
