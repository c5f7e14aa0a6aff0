// What a small array that escapes to the heap comes to: an allocation per thread, never checked or freed.
extern "C" __global__ void fill(int *out) {
    volatile int *block = static_cast<int *>(malloc(1 << 20));
    block[0] = 7;
    out[threadIdx.x] = block[0];
}
