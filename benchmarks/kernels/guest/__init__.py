"""What runs inside an emulated machine."""
