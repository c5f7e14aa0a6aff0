// probe: about: More static shared memory than a block may have is rejected.
// probe: expect: { outcome: rejected, message: uses too much shared data }
// probe: known: { on: cuda@12.4..12.6, outcome: pass }

extern "C" __global__ void kernel(char *out, int i) {
  __shared__ volatile char tile[100000];
  tile[threadIdx.x] = 1;
  *out = tile[i];
}
