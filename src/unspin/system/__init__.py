"""What the machine, its cgroups and its scheduler allow a process to use."""
