; probe: about: With a debug info flag, the same module is verified while it is read, and that aborts.
; probe: tools: [llc, opt]
; probe: expect: { outcome: rejected, message: Call parameter type does not match function signature }
; probe: known: { on: llvm@12.., outcome: verifier-abort }

target triple = "amdgcn-amd-amdhsa"
@runtime_handle = addrspace(1) global i8 0
declare void @llvm.var.annotation(i8*, i8*, i8 addrspace(1)*, i32)
define void @probe() {
  call void @llvm.var.annotation(i8* null, i8* null, i8 addrspace(1)* @runtime_handle, i32 1)
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
