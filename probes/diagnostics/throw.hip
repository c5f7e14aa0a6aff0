// probe: about: A throw in a kernel is rejected cleanly.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: cannot use 'throw' }

__global__ void k(int *o, int n) { if (*o >= n) throw *o; }
