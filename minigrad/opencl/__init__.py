"""The OpenCL device: drivers, the runtime, launch plans and fast paths."""
