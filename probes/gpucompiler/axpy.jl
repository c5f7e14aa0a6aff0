# probe: about: The smallest Julia kernel compiles.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

kernel(y, x, a, i) = (@inbounds y[i] += a * x[i]; nothing)

Crossprobe.compile(kernel, Tuple{DeviceVector{Float32},DeviceVector{Float32},Float32,Int})
