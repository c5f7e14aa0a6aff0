; probe: about: A call to a variadic function compiles for AMD.
; probe: known: { on: llvm@12..18, outcome: rejected, message: variadic }

target triple = "amdgcn-amd-amdhsa"

declare i32 @log_values(i32, ...)
define void @probe(i32 %x) {
  %r = call i32 (i32, ...) @log_values(i32 2, i32 %x, double 1.5)
  ret void
}
