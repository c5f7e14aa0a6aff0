// probe: about: The same division in inline assembly killed a child of nvcc, and the caller of NVRTC.
// probe: tools: [nvcc, nvrtc]
// probe: expect: { outcome: rejected, message: division by zero }
// probe: known: { on: cuda@12.0..12.6, outcome: crash }

__global__ void k(int *o) { asm volatile("mov.u32 %0, 1/0;" : "=r"(*o)); }
