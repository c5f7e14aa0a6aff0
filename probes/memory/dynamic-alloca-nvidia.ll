; probe: about: An alloca of a size known only at run time compiles for PTX 7.3.
; probe: flags: -mattr=+ptx73
; probe: known:
; probe:   - { on: llvm@12..17, outcome: fatal-error, message: Cannot select }
; probe:   - { on: llvm@18, outcome: rejected, message: dynamic alloca unsupported }

target triple = "nvptx64-nvidia-cuda"

define void @probe(i32 %n) {
  %buf = alloca i32, i32 %n
  store volatile i32 7, i32* %buf
  ret void
}
