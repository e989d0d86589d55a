// What nvcc knows and NVRTC does not. Nothing includes this: a source is given the lines that it needs.
// clang-format off
#define __asm__ asm
#define __asm asm
#define __extension__
#define register
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define cudaGridDependencySynchronize() [] { asm volatile("griddepcontrol.wait;" ::: "memory"); }()
#define cudaTriggerProgrammaticLaunchCompletion() [] { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }()
