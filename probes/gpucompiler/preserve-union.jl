# probe: about: GC.@preserve of a union of singletons segfaults code generation for a GPU too.
# probe: expect: clean
# probe: known:
# probe:   - { on: julia@1.12.., outcome: crash }
# probe:   - { on: julia@1.12.., variant: ci, outcome: verifier-abort, message: Operand is null }

using .Crossprobe

@noinline apply(op, a) = (@inbounds a[1] = op(a[1], Int16(1)); nothing)

function kernel(a)
    for op in (max, min)
        GC.@preserve op apply(op, a)
    end
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Int16}})
