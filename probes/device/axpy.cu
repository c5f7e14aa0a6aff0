// probe: about: A kernel runs, and every value that it writes is right.
// probe: launch:
// probe:   kernel: axpy
// probe:   grid: 4
// probe:   block: 64
// probe:   args:
// probe:     - { type: f32, len: 256, init: [1, 2, 3, 4], expect: [1.05, 2.1, 3.15, 4.2], tolerance: 1e-6 }
// probe:     - { type: f32, len: 256, init: [0.5, 1, 1.5, 2] }
// probe:     - { type: f32, value: 0.1 }
// probe: check: { registers: 32, spills: 0 }

extern "C" __global__ void axpy(float *y, const float *x, float a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}
