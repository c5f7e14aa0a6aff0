# probe: about: The same assignment as a loop has no error path.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

function kernel(a, b)
    @inbounds for i in axes(a, 1)
        a[i, 1] = b[i, 2]
    end
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceMatrix{Float32},DeviceMatrix{Float32}})
