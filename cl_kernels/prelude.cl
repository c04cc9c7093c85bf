// What every program starts with. The host has defined `real`, the type to compute in.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define FLOATING (REAL_IS_FLOAT || REAL_IS_DOUBLE)

// A literal without an f is a double, which not every device has.
#if REAL_IS_DOUBLE
#define CONSTANT(digits) digits
#else
#define CONSTANT(digits) digits##f
#endif
