"""What rules have in common. Nothing here is a rule."""
