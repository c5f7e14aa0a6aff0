// probe: about: A larger heap cures heap-exhausted.cu.
// probe: launch: { kernel: fill, block: 16, heap: 64MiB, args: { type: i32, len: 16, expect: 7 } }

#include "heap.cuh"
