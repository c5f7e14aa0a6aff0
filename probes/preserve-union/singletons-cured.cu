// probe: about: Split by type, the function objects take no stack.
// probe: tools: [nvcc, nvrtc]
// probe: check: { stack: 0 }

struct Max { __device__ short operator()(short a, short b) const { return a > b ? a : b; } };
struct Min { __device__ short operator()(short a, short b) const { return a < b ? a : b; } };

template <class Op> __device__ void apply(Op op, short *a) { *a = op(*a, 1); }

extern "C" __global__ void kernel(short *a) {
  apply(Max(), a);
  apply(Min(), a);
}
