"""
Compiles a kernel with GPUCompiler for the cell's target, with no GPU. crossprobe loads this module before
any probe that names it.
"""
module Crossprobe

using GPUCompiler

module Runtime
    signal_exception() = nothing
    # Not NULL, or the code after an allocation would fold to a trap.
    malloc(size) = Ptr{Cvoid}(UInt(4096))
    report_oom(size) = nothing
    report_exception(exception) = nothing
    report_exception_name(exception) = nothing
    report_exception_frame(index, func, file, line) = nothing
end

struct Params <: AbstractCompilerParams end
GPUCompiler.runtime_module(::CompilerJob{<:Any,Params}) = Runtime

function target(name = ENV["CROSSPROBE_TARGET"])
    startswith(name, "gfx") && return GCNCompilerTarget(; dev_isa = String(first(split(name, ':'))))
    capability = parse(Int, filter(isdigit, name))
    PTXCompilerTarget(; cap = VersionNumber(capability ÷ 10, capability % 10))
end

"Compile `kernel` for arguments of these types, and write its assembly where `check:` looks."
function compile(kernel, types::Type{<:Tuple})
    job = CompilerJob(methodinstance(typeof(kernel), types), CompilerConfig(target(), Params(); kernel = true))
    assembly = JuliaContext(_ -> first(GPUCompiler.compile(:asm, job)))
    write(ENV["CROSSPROBE_OUT"], assembly)
    assembly
end

end
