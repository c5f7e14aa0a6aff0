// probe: about: A call into a runtime that the device lacks is rejected.
// probe: toolchains: [llvm@19.., rocm]
// probe: tools: [hiprtc, clang]
// probe: expect: { outcome: rejected, message: "symbol: alloc_string" }

struct Maybe { unsigned char tag; union { char missing; bool flag; }; };

extern "C" __device__ char *alloc_string(int);

extern "C" __global__ void kernel(Maybe *v) {
  Maybe m = v[threadIdx.x];
  if (m.tag > 1) m.missing = *alloc_string(m.tag);
  if (m.tag) m.flag |= v[0].flag;
  v[threadIdx.x] = m;
}
