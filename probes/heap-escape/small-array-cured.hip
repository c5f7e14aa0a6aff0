// probe: about: A local array with constant indices needs neither heap nor stack.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: check: { on: llvm, lacks: __ockl_dm_alloc, stack: 0 }

__device__ inline float total(const float *v) { return v[1] + v[7]; }

extern "C" __global__ void kernel(float *out, float x) {
  float v[8];
  for (int q = 0; q < 8; q++) v[q] = q * x;
  out[threadIdx.x] = total(v);
}
