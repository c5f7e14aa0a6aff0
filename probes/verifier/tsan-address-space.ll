; probe: about: ThreadSanitizer passes a global pointer to a function that takes a flat one, and breaks a valid module.
; probe: tools: opt
; probe: flags: -passes=tsan
; probe: known: { on: llvm@18.., outcome: verifier-abort }

target datalayout = "e-p:64:64-p1:64:64-p5:32:32-A5-G1"
target triple = "amdgcn-amd-amdhsa"
@runtime_handle = addrspace(1) global i64 0
define void @probe(i8* %src) sanitize_thread {
  call void @llvm.memcpy.p1i8.p0i8.i64(i8 addrspace(1)* bitcast (i64 addrspace(1)* @runtime_handle to i8 addrspace(1)*), i8* %src, i64 8, i1 false)
  ret void
}
declare void @llvm.memcpy.p1i8.p0i8.i64(i8 addrspace(1)*, i8*, i64, i1)
