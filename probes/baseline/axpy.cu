// probe: about: The smallest CUDA kernel compiles.

extern "C" __global__ void k(float *o, const float *a) { int i = threadIdx.x; o[i] = a[i] * 2.0f + 1.0f; }
