// probe: about: A call through a table of device functions compiles.
// probe: tools: [nvcc, hiprtc]

__device__ __noinline__ int hi(int a, int b) { return a > b ? a : b; }
__device__ __noinline__ int lo(int a, int b) { return a < b ? a : b; }
__device__ int (*ops[2])(int, int) = {hi, lo};
__global__ void k(int *o) { *o = ops[o[3] & 1](o[1], o[2]); }
