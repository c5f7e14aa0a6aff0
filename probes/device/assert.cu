// probe: about: A failed assert in a kernel is a device fault, not a failure of the compiler.
// probe: tools: nvcc
// probe: launch: { kernel: positive, args: { type: i32, value: -1 } }
// probe: expect: { outcome: device-fault, message: CUDA_ERROR_ASSERT }

#include <assert.h>

extern "C" __global__ void positive(int n) { assert(n > 0); }
