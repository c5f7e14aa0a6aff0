; probe: about: Once the callee is inlined, the optimiser removes the allocation.
; probe: tools: opt
; probe: check: { contains: '@kernel', forbids: 'call .*@malloc' }
; probe: known: { on: llvm@12, outcome: wrong-result }

target triple = "nvptx64-nvidia-cuda"

declare noalias i8* @malloc(i64)
declare void @free(i8*)

define internal float @total(float* %v) alwaysinline {
  %second = getelementptr float, float* %v, i64 1
  %a = load float, float* %v
  %b = load float, float* %second
  %sum = fadd float %a, %b
  ret float %sum
}

define ptx_kernel void @kernel(float* %out, float %x, float %y) {
  %bytes = call i8* @malloc(i64 8)
  %v = bitcast i8* %bytes to float*
  %second = getelementptr float, float* %v, i64 1
  store float %x, float* %v
  store float %y, float* %second
  %sum = call float @total(float* %v)
  store float %sum, float* %out
  call void @free(i8* %bytes)
  ret void
}
