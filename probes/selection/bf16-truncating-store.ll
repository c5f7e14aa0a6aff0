; probe: about: A vector of floats is truncated to bfloat and stored.
; probe: known: { on: llvm@12..18, outcome: fatal-error, message: Cannot select }

target triple = "amdgcn-amd-amdhsa"

define void @probe(<4 x float> addrspace(1)* %pa, <4 x bfloat> addrspace(1)* %out) {
  %a = load <4 x float>, <4 x float> addrspace(1)* %pa
  %r = fptrunc <4 x float> %a to <4 x bfloat>
  store <4 x bfloat> %r, <4 x bfloat> addrspace(1)* %out
  ret void
}
