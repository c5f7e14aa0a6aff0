// probe: about: Sixteen allocations of 1 MiB exhaust the default heap, and the kernel faults.
// probe: launch: { kernel: fill, block: 16, args: { type: i32, len: 16, expect: 7 } }
// probe: expect: device-fault

#include "heap.cuh"
