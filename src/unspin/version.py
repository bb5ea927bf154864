"""Apart from `unspin/__init__.py`, which imports from every folder, so that any folder may read it."""

__version__ = "0.2.0"
