// probe: about: A union of empty function objects, kept alive across a call, compiles.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]

struct Max { __device__ short operator()(short a, short b) const { return a > b ? a : b; } };
struct Min { __device__ short operator()(short a, short b) const { return a < b ? a : b; } };
struct Op { bool is_max; union { Max max; Min min; }; };

__device__ __attribute__((noinline)) void apply(const Op &op, short *a) {
  *a = op.is_max ? op.max(*a, 1) : op.min(*a, 1);
}

extern "C" __global__ void kernel(short *a) {
  for (int i = 0; i < 2; i++) {
    Op op = {i == 0, {}};
    apply(op, a);
    asm volatile("" : : "v"(&op) : "memory");
  }
}
