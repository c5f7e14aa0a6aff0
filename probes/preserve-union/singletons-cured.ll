; probe: about: Keeping only the tag of the union alive compiles.
; probe: toolchains: llvm@20..

declare void @llvm.fake.use(...)

define void @probe(ptr %union) {
  %op = load { i8, {} }, ptr %union
  %tag = extractvalue { i8, {} } %op, 0
  call void (...) @llvm.fake.use(i8 %tag)
  ret void
}
