"""unspin on Dask and Ray clusters. Each module here needs its engine installed, and unspin on every node."""
