"""A record is versioned data about a machine and a run. Rules are pure functions of it."""
