// probe: about: The smallest HIP kernel compiles.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: targets: [gfx90a, gfx1036]

extern "C" __global__ void k(float *o, const float *a) { int i = threadIdx.x; o[i] = a[i] * 2.0f + 1.0f; }
