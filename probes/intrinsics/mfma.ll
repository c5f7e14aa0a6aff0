; probe: about: A matrix intrinsic selects its instruction on CDNA.
; probe: targets: [gfx90a, gfx942]
; probe: check: { contains: v_mfma_f32_4x4x1 }

declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float, float, <4 x float>, i32, i32, i32)
define amdgpu_kernel void @probe(float %a, float %b, <4 x float> addrspace(1)* %out) {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  store <4 x float> %r, <4 x float> addrspace(1)* %out
  ret void
}
