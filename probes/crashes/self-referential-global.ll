; probe: about: A global that points to itself, as the head of a ring does, stops the PTX printer.
; probe: expect: clean
; probe: known: { on: llvm@12.., outcome: fatal-error, message: Circular dependency }

target triple = "nvptx64-nvidia-cuda"

%node = type { %node addrspace(1)*, i32 }
@ring = addrspace(1) global %node { %node addrspace(1)* @ring, i32 5 }
