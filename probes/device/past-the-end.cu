// probe: about: A write just past a buffer goes unnoticed, except by compute-sanitizer.
// probe: launch: { kernel: overrun, args: [{ type: i32, len: 250 }, { type: i32, value: 250 }] }
// probe: known: { variant: memcheck, outcome: device-fault, message: Invalid __global__ write }

extern "C" __global__ void overrun(int *out, int length) { out[length] = 1; }
