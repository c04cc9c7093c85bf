// What every program starts with. The host has defined `real`, the type to compute in.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define FLOATING (REAL_IS_FLOAT || REAL_IS_DOUBLE)

#if REAL_IS_DOUBLE || REAL_IS_LONG
#define REAL_BITS 64
#else
#define REAL_BITS 32
#endif

// A literal without an f is a double, which not every device has.
#if REAL_IS_DOUBLE
#define CONSTANT(digits) digits
#else
#define CONSTANT(digits) digits##f
#endif
