# probe: about: A function barrier makes the singleton concrete where it is preserved.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

@noinline apply(op, a) = (@inbounds a[1] = op(a[1], Int16(1)); nothing)
@inline preserving(op::F, a) where {F} = GC.@preserve op apply(op, a)

function kernel(a)
    preserving(max, a)
    preserving(min, a)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Int16}})
