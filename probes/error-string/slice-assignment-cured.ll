; probe: about: An error path that only traps needs nothing from the host.
; probe: tools: [llc, comgr]
; probe: check: { contains: s_trap, lacks: s_swappc }

target triple = "amdgcn-amd-amdhsa"

declare void @llvm.trap()

define amdgpu_kernel void @kernel(float addrspace(1)* %a, float addrspace(1)* %b, i64 %rows, i64 %given) {
  %fits = icmp eq i64 %rows, %given
  br i1 %fits, label %assign, label %mismatch

mismatch:
  call void @llvm.trap()
  unreachable

assign:
  %x = load float, float addrspace(1)* %b
  store float %x, float addrspace(1)* %a
  ret void
}
