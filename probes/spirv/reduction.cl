// probe: about: An OpenCL kernel with local memory and a barrier gives valid SPIR-V.
// probe: toolchains: llvm@20..
// probe: targets: spirv64
// probe: tools: clang
// probe: check: { contains: OpControlBarrier }

kernel void pairs(global float *out, local float *tile) {
  size_t i = get_local_id(0);
  tile[i] = out[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = tile[i] + tile[i ^ 1];
}
