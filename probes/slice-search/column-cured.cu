// probe: about: A pointer into the matrix is searched in place.
// probe: tools: [nvcc, nvrtc]
// probe: check: { lacks: malloc, stack: 0 }

__device__ int search(const float *knots, int rows, float x) {
  int low = 0, high = rows;
  while (low < high) {
    int middle = (low + high) / 2;
    if (knots[middle] <= x) low = middle + 1; else high = middle;
  }
  return low;
}

extern "C" __global__ void kernel(int *out, const float *knots, int rows, int j, float x) {
  *out = search(knots + j * rows, rows, x);
}
