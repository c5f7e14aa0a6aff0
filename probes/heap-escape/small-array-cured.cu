// probe: about: A local array with constant indices needs neither heap nor stack.
// probe: tools: [nvcc, nvrtc]
// probe: check: { lacks: malloc, stack: 0 }

__device__ inline float total(const float *v) { return v[1] + v[7]; }

extern "C" __global__ void kernel(float *out, float x) {
  float v[8];
  for (int q = 0; q < 8; q++) v[q] = q * x;
  out[threadIdx.x] = total(v);
}
