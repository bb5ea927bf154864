"""Make numerical programs use their CPUs well. Importing this package changes nothing."""

__version__ = "0.1.0"
