# probe: about: A slice that is passed to a search allocates an Array, and is rejected.
# probe: expect: { outcome: rejected, message: InvalidIRError }
# probe: known: { target: gfx90a, variant: ci, outcome: verifier-abort }

using .Crossprobe

function kernel(out, knots, x, j)
    @inbounds out[1] = searchsortedlast(knots[:, j], x)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Int},DeviceMatrix{Float32},Float32,Int})
