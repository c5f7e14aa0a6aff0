# probe: about: The shape check of a slice assignment builds a string, which a GPU cannot.
# probe: expect: { outcome: rejected, message: InvalidIRError }
# probe: known: { target: gfx90a, variant: ci, outcome: verifier-abort }

using .Crossprobe

function kernel(a, b)
    @inbounds a[:, 1] = view(b, :, 2)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceMatrix{Float32},DeviceMatrix{Float32}})
