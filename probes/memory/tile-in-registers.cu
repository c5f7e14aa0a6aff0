// probe: about: An unrolled 4 by 4 tile stays in registers, with no stack and no spills.
// probe: toolchains: [llvm@19.., cuda]
// probe: tools: [nvcc, clang]
// probe: check: { registers: 64, stack: 0, spills: 0 }

extern "C" __global__ void kernel(float *c, const float *a, const float *b, int n) {
  float tile[4][4] = {};
#pragma unroll 1
  for (int k = 0; k < n; k++)
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++) tile[i][j] += a[4 * (k + threadIdx.x) + i] * b[4 * k + j];
  for (int i = 0; i < 16; i++) c[16 * threadIdx.x + i] = tile[i / 4][i % 4];
}
