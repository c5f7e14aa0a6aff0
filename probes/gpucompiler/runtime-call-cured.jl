# probe: about: One element at a time, Union{Missing,Bool} is split into branches and needs no runtime.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

function kernel(out, flags, present)
    @inbounds for i in 1:length(out)
        value = present[i] ? flags[i] : missing
        out[i] = coalesce(value & true, false)
    end
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Bool},DeviceVector{Bool},DeviceVector{Bool}})
