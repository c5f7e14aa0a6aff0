// probe: about: A member placed in the tail padding of a [[no_unique_address]] one breaks nvcc's own IR.
// probe: known:
// probe:   - { on: cuda@12.0..12.6, outcome: fatal-error, message: structure layout }
// probe:   - { on: cuda@12.8..13.2, outcome: verifier-abort }

struct Head { int a; char b; __host__ __device__ constexpr Head() : a(1), b(2) {} };
struct Rec { [[no_unique_address]] Head h; char tail = 3; };
__device__ Rec shared_rec;
__global__ void k(Rec *o) { o[0] = shared_rec; o[1] = Rec(); }
