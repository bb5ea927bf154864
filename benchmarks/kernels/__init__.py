"""Real kernels under emulation. `guest/` runs inside the machines, and the rest outside."""
