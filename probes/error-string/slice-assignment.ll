; probe: about: An error path that formats its message compiles, and must be refused at the link.
; probe: tools: comgr
; probe: expect: { outcome: rejected, message: "undefined hidden symbol: print_to_string" }

target triple = "amdgcn-amd-amdhsa"

declare hidden void @print_to_string(i64, i64)

define amdgpu_kernel void @kernel(float addrspace(1)* %a, float addrspace(1)* %b, i64 %rows, i64 %given) {
  %fits = icmp eq i64 %rows, %given
  br i1 %fits, label %assign, label %mismatch

mismatch:
  call void @print_to_string(i64 %rows, i64 %given)
  unreachable

assign:
  %x = load float, float addrspace(1)* %b
  store float %x, float addrspace(1)* %a
  ret void
}
