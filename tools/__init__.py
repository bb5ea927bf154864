"""What writes the generated files of the checkout. None of it is shipped."""
