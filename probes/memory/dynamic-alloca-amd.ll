; probe: about: An alloca whose size differs between lanes compiles.
; probe: known: { on: [llvm@12..19, rocm@6.2..6.4], outcome: rejected, message: unsupported dynamic alloca }

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @probe(i32 addrspace(1)* %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %buf = alloca i32, i32 %lane, addrspace(5)
  store volatile i32 7, i32 addrspace(5)* %buf
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
