; probe: about: With the handle cast to a flat pointer, the call is valid.

target triple = "amdgcn-amd-amdhsa"

@runtime_handle = addrspace(1) global i8 0

declare void @load_and_lookup(i8*)

define void @probe() {
  call void @load_and_lookup(i8* addrspacecast (i8 addrspace(1)* @runtime_handle to i8*))
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
