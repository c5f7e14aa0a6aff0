# probe: about: A view of the column is searched in place.
# probe: check: { matches: 'define .*_kernel_', forbids: 'call .*(_alloc|inttoptr)' }

using InteractiveUtils

function kernel(out, knots, x, j)
    @inbounds out[1] = searchsortedlast(view(knots, :, j), x)
    nothing
end

code_llvm(kernel, Tuple{Vector{Int},Matrix{Float32},Float32,Int})
