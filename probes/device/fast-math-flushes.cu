// probe: about: With fast math a subnormal is flushed to zero, so the kernel runs cleanly and is wrong.
// probe: flags: --use_fast_math
// probe: launch: { kernel: scale, args: [{ type: f32, init: 1e-40, expect: 1e-10, tolerance: 1e-13 }, { type: f32, value: 1e30 }] }
// probe: expect: { outcome: wrong-result, message: "[0] is 0" }

extern "C" __global__ void scale(float *x, float by) { *x *= by; }
