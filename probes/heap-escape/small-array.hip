// probe: about: A small array from `new` needs an allocator that runtime-compiled HIP does not link.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: operator new }

__device__ __attribute__((noinline)) float total(const float *v, int i) { return v[0] + v[i]; }

extern "C" __global__ void kernel(float *out, float x, int i) {
  float *v = new float[8];
  for (int q = 0; q < 8; q++) v[q] = q * x;
  out[threadIdx.x] = total(v, i);
}
