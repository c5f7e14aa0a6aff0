// probe: about: An error path that only traps needs nothing from the host.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: check: { on: llvm, contains: s_trap, lacks: s_swappc }

extern "C" __global__ void kernel(float *a, const float *b, int rows, int given) {
  if (rows != given) __builtin_trap();
  for (int i = 0; i < rows; i++) a[i] = b[i];
}
