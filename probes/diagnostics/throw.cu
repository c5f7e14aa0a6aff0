// probe: about: A throw in a kernel is rejected cleanly.
// probe: expect: { outcome: rejected, message: exception handling }

__global__ void k(int *o, int n) { if (*o >= n) throw *o; }
