; probe: about: An LLVM intrinsic outside NVVM IR is rejected by name.
; probe: tools: libnvvm
; probe: expect: { outcome: rejected, message: "Unsupported intrinsic: llvm.pow.f32" }
; probe: known: { on: cuda@12.5..12.8, outcome: rejected, message: unsupported operation }

target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
declare float @llvm.pow.f32(float, float)
define void @k(i32* %o) {
  %p = bitcast i32* %o to float*
  %x = load float, float* %p
  %y = call float @llvm.pow.f32(float %x, float %x)
  store float %y, float* %p
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @k, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
