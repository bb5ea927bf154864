"""The functions that `import unspin` offers. Each module loads when its function is first used."""
