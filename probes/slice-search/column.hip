// probe: about: A column that is copied for a search needs an allocator that runtime-compiled HIP does not link.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: operator new }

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
