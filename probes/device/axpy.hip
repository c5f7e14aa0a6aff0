// probe: about: A kernel runs through the HIP runtime, and every value that it writes is right.
// probe: launch:
// probe:   kernel: axpy
// probe:   block: 4
// probe:   args:
// probe:     - { type: f32, init: [1, 2, 3, 4], expect: [2, 4, 6, 8] }
// probe:     - { type: f32, init: [0.5, 1, 1.5, 2] }
// probe:     - { type: f32, value: 2 }

extern "C" __global__ void axpy(float *y, const float *x, float a) { y[threadIdx.x] += a * x[threadIdx.x]; }
