; probe: about: A data layout without i128 is refused.
; probe: tools: libnvvm
; probe: expect: { outcome: rejected, message: valid data layout }
; probe: known: { on: cuda@12.5..12.8, outcome: pass }

target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

define void @k(i32* %o) {
  store i32 7, i32* %o
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @k, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
