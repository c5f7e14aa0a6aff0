// probe: about: The pow builtin on doubles reaches instruction selection, which has nothing for it.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: clean
// probe: known: { on: [llvm@19.., rocm@6.3], outcome: fatal-error, message: Cannot select }

__global__ void k(double *o) { o[0] = __builtin_pow(o[1], o[2]); }
