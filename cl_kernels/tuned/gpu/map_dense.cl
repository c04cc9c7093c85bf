// One work-item computes one element. Every array has element i at place i, so there is nothing
// to work out. The host fills in the words that start with a dollar (minigrad/opencl/gpu/maps.py).

kernel void $name(int count, $parameters) {
    int i = get_global_id(0);
    if (i >= count) return;
    $body
}
