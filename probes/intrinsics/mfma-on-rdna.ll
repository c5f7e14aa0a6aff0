; probe: about: The same intrinsic must be refused cleanly on a GPU without matrix cores.
; probe: targets: gfx1036
; probe: expect: clean
; probe: known: { on: [llvm@15.., rocm@6.2..], outcome: fatal-error, message: Cannot select }

declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float, float, <4 x float>, i32, i32, i32)
define amdgpu_kernel void @probe(float %a, float %b, <4 x float> addrspace(1)* %out) {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  store <4 x float> %r, <4 x float> addrspace(1)* %out
  ret void
}
