// probe: about: A tagged union that reports nothing needs no runtime.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: check: { on: llvm, lacks: s_swappc }

struct Maybe { unsigned char tag; union { char missing; bool flag; }; };

extern "C" __global__ void kernel(Maybe *v) {
  Maybe m = v[threadIdx.x];
  if (m.tag > 1) return;
  if (m.tag) m.flag |= v[0].flag;
  v[threadIdx.x] = m;
}
