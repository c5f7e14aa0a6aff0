; probe: about: Keeping alive the payload of a union of singletons, which has no bytes, compiles.
; probe: toolchains: llvm@20..

declare void @llvm.fake.use(...)

define void @probe(ptr %union) {
  %op = load { i8, {} }, ptr %union
  %payload = extractvalue { i8, {} } %op, 1
  call void (...) @llvm.fake.use({} %payload)
  ret void
}
