// probe: about: An error path that formats its message on the host is rejected.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: call to __host__ function from __global__ function }

__host__ void format_mismatch(int rows, int given);

extern "C" __global__ void kernel(float *a, const float *b, int rows, int given) {
  if (rows != given) format_mismatch(rows, given);
  for (int i = 0; i < rows; i++) a[i] = b[i];
}
