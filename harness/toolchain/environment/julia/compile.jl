# The half of the Crossprobe module that needs GPUCompiler.

const GPUCompiler = Base.require(GPUCOMPILER)
const NVPTX = package("NVPTX_LLVM_Backend_jll", "ef6e0fe3-e6ef-59c0-bde6-4989574699e0")
# The oldest LLVM that this package has had.
const NVPTX_LLVM = 22
const AMDGPU = package("AMDGPU_LLVM_Backend_jll", "cc5c0156-bd05-5a77-8a68-bb0aafb29019")

for backend in (NVPTX, AMDGPU)
    Base.locate_package(backend) === nothing || Base.require(backend)
end

# GPUCompiler caches its runtime library on disk by target alone. CUDA.jl must not find this one, nor we theirs.
if isdefined(GPUCompiler, :compile_cache)
    let options = Base.JLOptions()
        flags = (options.opt_level, options.debug_level, options.check_bounds)
        key = hash(string(VERSION, pathof(GPUCompiler), @__FILE__, flags))
        folder = mkpath(joinpath(GPUCompiler.compile_cache, "crossprobe-" * string(key, base = 16)))
        Core.eval(GPUCompiler, :(compile_cache = $folder))
    end
end

module Runtime
    signal_exception() = nothing
    # Not NULL, or the code after an allocation would fold to a trap.
    malloc(size) = Ptr{Cvoid}(UInt(4096))
    report_oom(size) = nothing
    report_exception(exception) = nothing
    report_exception_name(exception) = nothing
    report_exception_frame(index, func, file, line) = nothing
end

struct Params <: GPUCompiler.AbstractCompilerParams end
GPUCompiler.runtime_module(::GPUCompiler.CompilerJob{<:Any,Params}) = Runtime

function amd_target(name; options...)
    processor, features... = split(name, ':')
    features = join((last(feature) * chop(feature) for feature in features), ',')
    GPUCompiler.GCNCompilerTarget(; dev_isa = String(processor), features, options...)
end

function nvidia_target(name; options...)
    if isdefined(GPUCompiler, :NVPTX_LLVM_Backend_jll) && !haskey(Base.loaded_modules, NVPTX)
        unsupported("this GPUCompiler needs NVPTX_LLVM_Backend_jll for PTX, and the project lacks it")
    end
    suffix = isdigit(last(name)) ? (;) : (; feature_set = last(name) == 'a' ? :arch : :family)
    if !isempty(suffix) && !hasfield(GPUCompiler.PTXCompilerTarget, :feature_set)
        unsupported("$name needs GPUCompiler 1.12 or later")
    end

    # Before 1.18, GPUCompiler generates PTX with Julia's own LLVM.
    llvm = isdefined(GPUCompiler, :NVPTX_LLVM_Backend_jll) ? NVPTX_LLVM : Base.libllvm_version.major
    ptx = ptx_version(name, llvm)
    ptx === nothing && unsupported("LLVM $llvm, which this GPUCompiler uses for PTX, lacks $name")

    cap = VersionNumber(divrem(sm_number(name), 10)...)
    GPUCompiler.PTXCompilerTarget(; cap, ptx, suffix..., options...)
end

function compile_for(kernel, types, name, format; options...)
    target = (startswith(name, "gfx") ? amd_target : nvidia_target)(name; options...)
    config = GPUCompiler.CompilerConfig(target, Params(); kernel = true)
    job = GPUCompiler.CompilerJob(GPUCompiler.methodinstance(typeof(kernel), types), config)
    GPUCompiler.JuliaContext(_ -> string(first(GPUCompiler.compile(format, job))))
end
