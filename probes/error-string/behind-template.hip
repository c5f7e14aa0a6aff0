// probe: about: A host call behind a host-and-device template is rejected.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: reference to __host__ function }

__host__ int format_bounds(int);

template <class T> __host__ __device__ T checked(T i, T n) { return i < n ? i : format_bounds(i); }

extern "C" __global__ void kernel(int *out, int n) { *out = checked(*out, n); }
