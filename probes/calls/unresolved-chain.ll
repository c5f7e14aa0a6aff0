; probe: about: llc accepts an undefined callee, so only the next step can reject it.
; probe: toolchains: llvm
; probe: targets: sm_80
; probe: run:
; probe:   - llc -mtriple={triple} -mcpu={target} {file} -o kernel.ptx
; probe:   - { run: "ptxas -arch={target} kernel.ptx -o {out}", on: cuda@12.9.86 }
; probe: expect: { outcome: rejected, message: Unresolved extern function 'alloc_string' }

declare void @alloc_string()

define ptx_kernel void @kernel() {
  call void @alloc_string()
  ret void
}
