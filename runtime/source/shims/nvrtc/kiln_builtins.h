// What nvcc knows and NVRTC does not. Nothing includes this: a source is given the lines that it needs.
// clang-format off
#define __asm__ asm
#define __asm asm
#define __extension__
#define register
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#define __builtin_ctzll(x) [](unsigned long long v) { int n = 0; while (n < 64 && !(v >> n & 1)) ++n; return n; }(x)
#define __builtin_clzll(x) [](unsigned long long v) { int n = 64; for (; v != 0; v >>= 1) --n; return n; }(x)
#define __builtin_popcountll(x) [](unsigned long long v) { int n = 0; for (; v != 0; v &= v - 1) ++n; return n; }(x)
#define __builtin_ctz(x) [](unsigned v) { int n = 0; while (n < 32 && !(v >> n & 1)) ++n; return n; }(x)
#define __builtin_clz(x) [](unsigned v) { int n = 32; for (; v != 0; v >>= 1) --n; return n; }(x)
#define __builtin_popcount(x) [](unsigned v) { int n = 0; for (; v != 0; v &= v - 1) ++n; return n; }(x)
#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define cudaGridDependencySynchronize() [] { asm volatile("griddepcontrol.wait;" ::: "memory"); }()
#define cudaTriggerProgrammaticLaunchCompletion() [] { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }()
