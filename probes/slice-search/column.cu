// probe: about: A column that is copied for a search calls the device allocator.
// probe: tools: [nvcc, nvrtc]
// probe: check: { lacks: malloc }
// probe: known: { on: cuda@12.0.., outcome: wrong-result }

__device__ int search(const float *knots, int rows, float x) {
  int low = 0, high = rows;
  while (low < high) {
    int middle = (low + high) / 2;
    if (knots[middle] <= x) low = middle + 1; else high = middle;
  }
  return low;
}

extern "C" __global__ void kernel(int *out, const float *knots, int rows, int j, float x) {
  float *column = new float[rows];
  for (int i = 0; i < rows; i++) column[i] = knots[j * rows + i];
  *out = search(column, rows, x);
  delete[] column;
}
