// probe: about: Without the attribute, the member lies after the padding and the IR is valid.

struct Head { int a; char b; __host__ __device__ constexpr Head() : a(1), b(2) {} };
struct Rec { Head h; char tail = 3; };
__device__ Rec shared_rec;
__global__ void k(Rec *o) { o[0] = shared_rec; o[1] = Rec(); }
