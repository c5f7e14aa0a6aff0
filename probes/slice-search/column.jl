# probe: about: A slice that is passed to a search is first copied to the heap.
# probe: check: { matches: 'define .*_kernel_', forbids: 'call .*(_alloc|inttoptr)' }
# probe: known: { on: julia@1.10.., outcome: wrong-result }

using InteractiveUtils

function kernel(out, knots, x, j)
    @inbounds out[1] = searchsortedlast(knots[:, j], x)
    nothing
end

code_llvm(kernel, Tuple{Vector{Int},Matrix{Float32},Float32,Int})
