// probe: about: A program with its own main gets a GPU, and its exit status decides.
// probe: tools: nvcc
// probe: device: true
// probe: check: { printed: true, contains: "answer 42" }

#include <cstdio>

__device__ int answer;
__global__ void think() { answer = 42; }

int main() {
    int got = 0;
    think<<<1, 1>>>();
    cudaError_t status = cudaMemcpyFromSymbol(&got, answer, sizeof got);
    if (status != cudaSuccess) {
        std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        return 1;
    }
    std::printf("answer %d\n", got);
}
