# probe: about: The same assignment as a loop has no error path.
# probe: check: { matches: 'define .*_kernel_', forbids: 'throw_setindex_mismatch|setindex_shape_check|_unsafe_setindex' }

using InteractiveUtils

function kernel(a, b)
    @inbounds for i in axes(a, 1)
        a[i, 1] = b[i, 2]
    end
    nothing
end

code_llvm(kernel, Tuple{Matrix{Float32},Matrix{Float32}})
