// probe: about: A store through a null pointer is a device fault, under the driver's name for it.
// probe: launch: { kernel: store, args: { type: u64, value: 0 } }
// probe: expect: device-fault

extern "C" __global__ void store(int *out) { *out = 1; }
