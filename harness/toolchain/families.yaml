# The built-in families. A matrix defines its own under `families:`, with the same keys; docs/toolchains.md
# describes them. Of the tools that take a kind of probe, the first that a toolchain has is the default.

llvm:
  about: Upstream LLVM
  series: 1
  sources:
    - name: tools
      conda: "llvm-tools=={version}"
      provides: [llc, opt, libllvm, lli, bugpoint, "llvm-*"]
    - name: clang
      extra: true
      conda: ["clangxx=={version}", "lld={series}"]
      provides: [clang, clang++, ld.lld, lld]
  programs: [FileCheck, count, not, split-file]
  local:
    program: llc
    others: /usr/lib/llvm-*
    version:
      - { run: llc --version, pattern: &llvm-version 'LLVM version (\d+\.\d+\.\d+)' }
      - { run: opt --version, pattern: *llvm-version }
      - { run: clang --version, pattern: 'clang version (\d+\.\d+\.\d+)' }
      - { name: "lib*/libLLVM.so.*", pattern: '\.so\.(\d+(?:\.\d+)*)' }
  tools:
    llc:
      - &llc-amd
        probes: [ll, bc, mir]
        vendors: amd
        run: llc -mtriple={triple} -mcpu={cpu} {features} -filetype=obj {flags} {file} -o {out}
        out: o
        listing: llc -mtriple={triple} -mcpu={cpu} {features} {flags} {file} -o {listing}
        describe: llc --version
        good: &good-ir |
          define i32 @good(i32 %a) {
            %b = add i32 %a, 1
            ret i32 %b
          }
      - <<: *llc-amd
        vendors: nvidia
        run: llc -mtriple={triple} -mcpu={cpu} {flags} {file} -o {out}
        out: ptx
        listing: []
      - <<: *llc-amd
        vendors: intel
        needs: spirv-tools@2026..
        run:
          - llc -mtriple={triple} -filetype=obj {flags} {file} -o {out}
          - { run: "spirv-val {out}", checks: true }
        out: spv
        listing: llc -mtriple={triple} {flags} {file} -o {listing}
    opt:
      - &opt
        probes: [ll, bc]
        vendors: [amd, nvidia]
        on_request: true
        run: opt -mtriple={triple} -mcpu={cpu} {features} -passes=default<O2> -S {flags} {file} -o {out}
        out: ll
        describe: opt --version
        good: *good-ir
      - <<: *opt
        vendors: intel
        run: opt -mtriple={triple} -passes=default<O2> -S {flags} {file} -o {out}
    libllvm:
      - &libllvm
        probes: [ll, bc]
        vendors: [amd, nvidia, intel]
        on_request: true
        library: ["lib{,64}/libLLVM.so.*", "lib{,64}/libLLVM-*.so", "lib{,64}/libLLVM.so"]
        preload: true
        run: "{crossprobe} call libllvm --library {library} --target {target} {file} -o {out} -- {flags}"
        out: o
        listing: "{crossprobe} call libllvm --library {library} --target {target} {file} --text -o {listing} -- {flags}"
        good: *good-ir
    clang:
      # Upstream has no HIP headers and no device libraries; these are ROCm's, and are LLVM 19 bitcode.
      - probes: [hip, cu]
        vendors: amd
        versions: 19..
        on_request: true
        needs: [hip-header@6.3.3, rocm-device-libs@6.4.3]
        run: >-
          clang++ -x hip --offload-device-only --no-gpu-bundle-output --offload-arch={target} -O2 -nogpuinc
          -D__HIPCC_RTC__ -D__AMDGCN_WAVEFRONT_SIZE={wavefront} -w -include {hip-header}/hiprtc_runtime.h
          --rocm-device-lib-path={rocm-device-libs}/lib/amdgcn/bitcode {flags} {file} -o {out}
        out: hsaco
        listing: >-
          clang++ -x hip --offload-device-only --no-gpu-bundle-output --offload-arch={target} -O2 -nogpuinc
          -D__HIPCC_RTC__ -D__AMDGCN_WAVEFRONT_SIZE={wavefront} -w -include {hip-header}/hiprtc_runtime.h
          --rocm-device-lib-path={rocm-device-libs}/lib/amdgcn/bitcode -S {flags} {file} -o {listing}
        describe: clang --version
        good: &good-kernel |
          extern "C" __global__ void good(float *out) { out[threadIdx.x] = 1.0f; }
      - &clang-cl
        probes: cl
        vendors: amd
        on_request: true
        run: clang -x cl -cl-std=CL2.0 -Xclang -finclude-default-header --target={triple} -mcpu={target} -nogpulib -O2 -c {flags} {file} -o {out}
        out: o
        listing: clang -x cl -cl-std=CL2.0 -Xclang -finclude-default-header --target={triple} -mcpu={target} -nogpulib -O2 -S {flags} {file} -o {listing}
        describe: clang --version
        good: &good-opencl |
          kernel void good(global float *out) { out[get_global_id(0)] = 1.0f; }
      - <<: *clang-cl
        vendors: nvidia
        run: clang -x cl -cl-std=CL1.2 -Xclang -finclude-default-header --target={triple} -march={target} -O2 -S {flags} {file} -o {out}
        out: ptx
        listing: []
      - <<: *clang-cl
        vendors: intel
        versions: 20..
        needs: spirv-tools@2026..
        run:
          - clang -x cl -cl-std=CL2.0 --target={triple} -fintegrated-objemitter -O2 -c {flags} {file} -o {out}
          - { run: "spirv-val {out}", checks: true }
        out: spv
        listing: clang -x cl -cl-std=CL2.0 --target={triple} -fintegrated-objemitter -O2 -S {flags} {file} -o {listing}

cuda:
  about: NVIDIA's CUDA toolkit
  sources:
    - name: wheels
      versions: 13..
      wheels:
        - nvidia-cuda-nvcc=={version}
        - nvidia-nvvm=={version}
        - nvidia-cuda-crt=={version}
        - nvidia-cuda-runtime=={series}.*
        - nvidia-cuda-cccl<{next_series}
      # As NVIDIA's `cuda-toolkit` wheel pairs them. A later release gets the newest CCCL.
      wheel_versions:
        nvidia-cuda-cccl:
          13.0.48: 13.0.50
          13.0.88: 13.0.85
          13.1.80: 13.1.78
          13.1.115: 13.1.115
          13.2.51: 13.2.27
          13.2.78: 13.2.75
          13.2.86: 13.2.86
          13.3.33: 13.3.3.3.1
          13.3.73: 13.3.3.4.1
          13.4.59: 13.3.4.2.1
          13.4.92: 13.3.4.3.1
          13.5.37: 13.3.5.0.6
          13.5.79: 13.3.5.0.6
      strip: 2
      # 13.0.48 has cicc where its own nvcc does not look.
      links: { nvvm/bin/cicc: ../../bin/cicc }
      provides: &nvcc-programs [nvcc, ptxas, libnvvm, nvlink, fatbinary]
    - name: nvrtc-wheels
      versions: 13..
      extra: true
      index: nvidia-cuda-nvcc
      wheels: ["nvidia-cuda-nvrtc=={series}.*,<={version}", "nvidia-cuda-runtime=={series}.*", "nvidia-cuda-crt=={version}"]
      strip: 2
      provides: nvrtc
    - name: nvcc
      versions: "12"
      conda: "cuda-nvcc-impl=={version}"
      provides: *nvcc-programs
    # Before 12.2, the headers in crt/ were not a package of their own.
    - name: nvrtc-early
      versions: 12.0..12.1
      extra: true
      index: cuda-nvcc-impl
      conda: ["cuda-nvrtc {series}.*,<={version}", "cuda-cudart-dev_linux-64={series}", "cuda-nvcc-dev_linux-64={series}"]
      provides: nvrtc
    - name: nvrtc
      versions: 12.2..12
      extra: true
      index: cuda-nvcc-impl
      conda: ["cuda-nvrtc {series}.*,<={version}", "cuda-cudart-dev_linux-64={series}", "cuda-crt-dev_linux-64={series}"]
      provides: nvrtc
    - name: cu11
      versions: "11.8"
      wheels: ["nvidia-cuda-nvcc-cu11=={version}", "nvidia-cuda-nvrtc-cu11=={version}"]
      strip: 2
      provides: [ptxas, libnvvm, nvrtc]
    - name: sanitizer
      versions: 12..
      extra: true
      index: cuda-nvcc-impl
      conda: "cuda-sanitizer-api={series}"
      provides: compute-sanitizer
  programs: [cuobjdump, nvdisasm]
  hashed: ["nvvm/bin/cicc", "bin/ptxas", "bin/cudafe++"]
  env: { CUDA_HOME: "{toolchain}", CUDA_PATH: "{toolchain}" }
  local:
    variables: [CUDA_HOME, CUDA_PATH]
    program: nvcc
    paths: /usr/local/cuda
    others: /usr/local/cuda-*
    version:
      - { run: nvcc --version, pattern: &cuda-version ', V(\d+\.\d+\.\d+)' }
      - { run: ptxas --version, pattern: *cuda-version }
  tools:
    nvcc:
      probes: cu
      vendors: nvidia
      run: nvcc -arch={target} -c {flags} {file} -o {out}.o
      code: { run: "nvcc -arch={target} -cubin {flags} {file} -o {out}" }
      out: cubin
      main:
        - nvcc -arch={target} -L{toolchain}/lib {flags} {file} -o main
        - ./main
      listing:
        - nvcc -arch={target} -ptx {flags} {file} -o {listing}
        - nvcc -arch={target} -cubin -Xptxas -v {flags} {file} -o {out}
      good: *good-kernel
    ptxas:
      probes: ptx
      vendors: nvidia
      run: ptxas -arch={target} {flags} {file} -o {out}
      out: cubin
      listing:
        - cp {file} {listing}
        - ptxas -arch={target} -v {flags} {file} -o {out}
      good: |
        .version 7.0
        .target sm_52
        .address_size 64
        .visible .entry good() { ret; }
    nvrtc:
      probes: cu
      vendors: nvidia
      on_request: true
      library: ["{lib,lib64,lib/*-linux-gnu}/libnvrtc.so.*"]
      run: >-
        {crossprobe} call nvrtc --library {library} --target {target} {file} -o {out}
        -- -I{toolchain}/include -I{toolchain}/targets/x86_64-linux/include {flags}
      out: cubin
      listing: >-
        {crossprobe} call nvrtc --library {library} --target {target} {file} --text -o {listing}
        -- -I{toolchain}/include -I{toolchain}/targets/x86_64-linux/include --ptxas-options=-v {flags}
      good: *good-kernel
    libnvvm:
      probes: [ll, bc]
      vendors: nvidia
      on_request: true
      library: ["{nvvm/lib64,lib,lib/*-linux-gnu}/libnvvm.so*"]
      run: "{crossprobe} call libnvvm --library {library} --target {target} {file} -o {out} -- {flags}"
      out: ptx
      # CUDA 12 changed the version of NVVM IR, so there is one known-good probe for each side.
      good:
        - |
          target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
          target triple = "nvptx64-nvidia-cuda"
          define void @good() { ret void }
          !nvvmir.version = !{!0}
          !0 = !{i32 2, i32 0}
        - |
          target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
          target triple = "nvptx64-nvidia-cuda"
          define void @good() { ret void }
          !nvvmir.version = !{!0}
          !0 = !{i32 1, i32 6}
    jit:
      probes: ptx
      vendors: nvidia
      on_request: true

rocm:
  about: AMD's ROCm
  sources:
    - name: llvm
      versions: 6..
      wheels: "rocm-llvm-python=={version}.*"
      only: "**/librocmllvm.so"
      provides: libllvm
    - name: hip
      versions: 6..
      conda: "hip-runtime-amd=={version}"
      companion: true
      provides: [hiprtc, comgr, libamdhip64]
  programs: [llc, opt, clang, clang++, ld.lld, FileCheck]
  bin: [bin, llvm/bin, lib/llvm/bin]
  env: { ROCM_PATH: "{toolchain}" }
  local:
    variables: ROCM_PATH
    paths: [/opt/rocm, "/opt/rocm/core*", "/opt/rocm-*"]
    program: hipcc
    others: ["/opt/rocm-*", "/opt/rocm/core-*"]
    version:
      - { file: .info/version, pattern: '(\d+\.\d+\.\d+)' }
      - file: "include/{,rocm-core/}rocm_version.h"
        pattern: 'VERSION_MAJOR +(\d+)[^#]*#define +ROCM_VERSION_MINOR +(\d+)[^#]*#define +ROCM_VERSION_PATCH +(\d+)'
      - { run: hipconfig --version, pattern: '(?m)^(\d+\.\d+)\.' }
  tools:
    llc: *llc-amd
    libllvm:
      <<: *libllvm
      vendors: amd
      on_request: false
      library: ["rocm/llvm/librocmllvm.so", "librocmllvm.so", "{llvm,lib/llvm}/lib/libLLVM*.so*"]
    opt: { <<: *opt, vendors: amd }
    hipcc:
      - &hipcc
        probes: hip
        vendors: amd
        run: hipcc --genco -include hip/hip_runtime.h --offload-arch={target} {flags} {file} -o {out}
        out: hsaco
        main:
          - hipcc -include hip/hip_runtime.h --offload-arch={target} {flags} {file} -o main
          - ./main
        listing: hipcc -S --cuda-device-only -include hip/hip_runtime.h --offload-arch={target} {flags} {file} -o {listing}
        good: *good-kernel
      - { <<: *hipcc, probes: cu, on_request: true }
    hiprtc:
      - &hiprtc
        probes: hip
        vendors: amd
        # Before ROCm 5.3, hiprtc was a part of the HIP runtime.
        library: ["{lib,lib/*-linux-gnu}/libhiprtc.so*", &hip-runtime "{lib,lib/*-linux-gnu}/libamdhip64.so*"]
        run: "{crossprobe} call hiprtc --library {library} --target {target} {file} -o {out} -- {flags}"
        out: hsaco
        good: *good-kernel
      - { <<: *hiprtc, probes: cu, on_request: true }
    comgr:
      - &comgr
        probes: cl
        vendors: amd
        library: ["{lib,lib/*-linux-gnu}/libamd_comgr.so*"]
        run: "{crossprobe} call comgr --library {library} --target {target} {file} -o {out} -- {flags}"
        out: hsaco
        listing: "{crossprobe} call comgr --library {library} --target {target} {file} --text -o {listing} -- {flags}"
        good: *good-opencl
      - { <<: *comgr, probes: [ll, bc], on_request: true, good: *good-ir }
    libamdhip64: { library: *hip-runtime }

julia:
  about: Julia, with its own LLVM
  timeout: 5m
  sources: { name: julia, versions: 1.., conda: "julia=={version}" }
  local:
    program: julia
    others: ~/.julia/juliaup/julia-*
    version: { run: julia --version, pattern: 'julia version (\d+\.\d+\.\d+)' }
  tools:
    julia:
      probes: jl
      run: julia --startup-file=no {flags} {helper} {file}
      good: "@assert sum(x -> x^2, 1:3) == 14"

oneapi:
  about: Intel's offline compiler, from the system or a folder
  local:
    program: ocloc
    version:
      - { run: ocloc query OCL_DRIVER_VERSION, pattern: '(?m)^(\d+\.\d+)' }
  tools:
    ocloc:
      probes: cl
      vendors: intel
      run: ocloc compile -file {file} -device {cpu} {flags}
      good: *good-opencl

cuda-driver:
  about: The user-mode half of NVIDIA's driver
  series: 1
  sources: { name: compat, conda: "cuda-compat-impl=={version}" }
  libraries: [cuda-compat, compat, .]
  local:
    paths: ["/usr/lib/*-linux-gnu", /usr/lib64, /usr/local/nvidia/lib64, /usr/lib/wsl/lib]
    version: { name: "{,cuda-compat/,compat/}libcuda.so.*.*", pattern: '\.so\.(\d+\.[\d.]+)$' }
  tools:
    jit:
      probes: ptx
      vendors: nvidia
      library: ["{,cuda-compat/,compat/}libcuda.so.1"]

host:
  about: No toolchain; commands are looked up on PATH
  tools:
    sh: { probes: sh, run: "{interpreter} {file} {flags}" }
    python: { probes: py, run: "{interpreter} {file} {flags}" }

# What the families above need in turn.

gcc:
  about: A host compiler for nvcc
  series: 1
  sources:
    name: gxx
    conda: ["gxx_impl_linux-64=={version}", "sysroot_linux-64=2.28"]
    links: { host/gcc: ../bin/x86_64-conda-linux-gnu-gcc, host/g++: ../bin/x86_64-conda-linux-gnu-g++ }
  bin: [host, bin]
  local:
    program: gcc
    version: { run: gcc -dumpfullversion, pattern: '(\d+\.\d+\.\d+)' }

spirv-tools:
  about: The validator of SPIR-V
  series: 1
  sources: { name: tools, conda: "spirv-tools=={version}", provides: "spirv-*" }

filecheck:
  about: FileCheck and its companions, for LLVM's tests
  series: 1
  sources:
    name: llvmdev
    versions: 18..
    conda: "llvmdev=={version}"
    provides: [FileCheck, count, not, split-file]
  # The package brings a whole LLVM in bin/, which must never stand in for a cell's own.
  bin: libexec/llvm

hip-header:
  about: HIP's device header, taken from hiprtc
  sources:
    name: header
    versions: 6..
    conda: "hip-runtime-amd=={version}"
    symbols: { hiprtc_runtime.h: { library: lib/libhiprtc-builtins.so, symbol: __hipRTC_header } }

rocm-device-libs:
  about: AMD's device libraries, as bitcode
  sources: { name: bitcode, versions: 6.., conda: "rocm-device-libs=={version}" }

python:
  about: Python with pip, for a machine that has none
  sources: { name: pip, conda: ["python=={version}", pip] }
