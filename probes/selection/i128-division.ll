; probe: about: A 128-bit division is expanded inline, since there is no library to call.
; probe: known: { on: llvm@12..18, outcome: fatal-error, message: __udivti3 }

target triple = "nvptx64-nvidia-cuda"

define void @probe(i128 addrspace(1)* %pa, i128 addrspace(1)* %pb, i128 addrspace(1)* %out) {
  %a = load i128, i128 addrspace(1)* %pa
  %b = load i128, i128 addrspace(1)* %pb
  %r = udiv i128 %a, %b
  store i128 %r, i128 addrspace(1)* %out
  ret void
}
