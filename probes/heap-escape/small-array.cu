// probe: about: A small array from `new` compiles without a word, and uses up the device heap at run time.
// probe: tools: [nvcc, nvrtc]
// probe: check: { lacks: malloc }
// probe: known: { on: cuda@12.0.., outcome: wrong-result }

__device__ __attribute__((noinline)) float total(const float *v, int i) { return v[0] + v[i]; }

extern "C" __global__ void kernel(float *out, float x, int i) {
  float *v = new float[8];
  for (int q = 0; q < 8; q++) v[q] = q * x;
  out[threadIdx.x] = total(v, i);
}
