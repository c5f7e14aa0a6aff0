; probe: about: A warp shuffle compiles with the default PTX version of each GPU.
; probe: targets: [sm_60, sm_70, sm_120]
; probe: check: { contains: shfl.sync.down }
; probe: known: { on: llvm@15.., target: sm_60, outcome: fatal-error, message: Cannot select }

declare i32 @llvm.nvvm.shfl.sync.down.i32(i32, i32, i32, i32)
define i32 @probe(i32 %x) {
  %r = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %x, i32 4, i32 31)
  ret i32 %r
}
