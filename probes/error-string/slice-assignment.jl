# probe: about: A slice assignment keeps its shape check under @inbounds, and that check builds a string.
# probe: check: { matches: 'define .*_kernel_', forbids: 'throw_setindex_mismatch|setindex_shape_check|_unsafe_setindex' }
# probe: known: { on: julia@1.10.., outcome: wrong-result, message: setindex }

using InteractiveUtils

function kernel(a, b)
    @inbounds a[:, 1] = view(b, :, 2)
    nothing
end

code_llvm(kernel, Tuple{Matrix{Float32},Matrix{Float32}})
