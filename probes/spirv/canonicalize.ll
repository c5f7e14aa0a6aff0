; probe: about: llvm.canonicalize has no lowering to SPIR-V.
; probe: toolchains: llvm@20..
; probe: targets: spirv64
; probe: known: { on: llvm@20.., outcome: fatal-error, message: G_FCANONICALIZE }

declare float @llvm.canonicalize.f32(float)
define void @probe(float addrspace(1)* %pa, float addrspace(1)* %out) {
  %a = load float, float addrspace(1)* %pa
  %r = call float @llvm.canonicalize.f32(float %a)
  store float %r, float addrspace(1)* %out
  ret void
}
