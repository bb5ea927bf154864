"""Formats findings and comparisons as text, JSON, Markdown and HTML. Nothing here measures or judges."""
