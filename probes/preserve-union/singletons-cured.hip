// probe: about: Split by type, the function objects take no stack.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: check: { on: llvm, stack: 0 }

struct Max { __device__ short operator()(short a, short b) const { return a > b ? a : b; } };
struct Min { __device__ short operator()(short a, short b) const { return a < b ? a : b; } };

template <class Op> __device__ void apply(Op op, short *a) { *a = op(*a, 1); }

extern "C" __global__ void kernel(short *a) {
  apply(Max(), a);
  apply(Min(), a);
}
