// probe: about: An error path that only traps needs nothing from the host.
// probe: tools: [nvcc, nvrtc]
// probe: check: { contains: trap, lacks: .extern .func }

extern "C" __global__ void kernel(float *a, const float *b, int rows, int given) {
  if (rows != given) __trap();
  for (int i = 0; i < rows; i++) a[i] = b[i];
}
