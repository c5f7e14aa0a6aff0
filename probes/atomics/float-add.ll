; probe: about: An atomic addition of floats is one instruction, not a compare-and-swap loop.
; probe: check: { matches: "(atom|red)\\S*\\.add\\.f32", lacks: .cas. }

target triple = "nvptx64-nvidia-cuda"

define void @probe(float addrspace(1)* %sum, float %x) {
  %old = atomicrmw fadd float addrspace(1)* %sum, float %x monotonic
  ret void
}
