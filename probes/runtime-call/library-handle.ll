; probe: about: The runtime's handle lies in address space 1, and is passed as a flat pointer. That is invalid input.
; probe: tools: [llc, opt, libllvm]
; probe: expect: { outcome: rejected, message: Call parameter type does not match function signature }

target triple = "amdgcn-amd-amdhsa"
@runtime_handle = addrspace(1) global i8 0
declare void @llvm.var.annotation(i8*, i8*, i8 addrspace(1)*, i32)
define void @probe() {
  call void @llvm.var.annotation(i8* null, i8* null, i8 addrspace(1)* @runtime_handle, i32 1)
  ret void
}
