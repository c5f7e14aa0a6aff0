// probe: about: A host call behind a host-and-device template must be rejected; nvcc only warns.
// probe: tools: [nvcc, nvrtc]
// probe: expect: { outcome: rejected, message: __host__ function }
// probe: known: { on: cuda@12.0.., tool: nvcc, outcome: pass }

__host__ int format_bounds(int);

template <class T> __host__ __device__ T checked(T i, T n) { return i < n ? i : format_bounds(i); }

extern "C" __global__ void kernel(int *out, int n) { *out = checked(*out, n); }
