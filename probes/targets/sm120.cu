// probe: about: CUDA 12.8 added consumer Blackwell.
// probe: targets: sm_120
// probe: tools: nvrtc
// probe: known: { on: cuda@12.0..12.6, outcome: unsupported }

extern "C" __global__ void k(float *o, const float *a) { int i = threadIdx.x; o[i] = a[i] * 2.0f + 1.0f; }
