__device__ float gelu(float x) { return 0.5f * x * erfcf(-x * sqrtf(0.5f)); }
