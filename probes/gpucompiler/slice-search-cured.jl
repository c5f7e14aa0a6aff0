# probe: about: A view of the column is searched in place.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

function kernel(out, knots, x, j)
    @inbounds out[1] = searchsortedlast(view(knots, :, j), x)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Int},DeviceMatrix{Float32},Float32,Int})
