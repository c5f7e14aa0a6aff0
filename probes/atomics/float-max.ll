; probe: about: An atomic maximum of floats, which few GPUs have, is expanded to a loop.
; probe: toolchains: [llvm@15.., rocm]

define float @probe(ptr addrspace(1) %most, float %x) {
  %old = atomicrmw fmax ptr addrspace(1) %most, float %x monotonic
  ret float %old
}
