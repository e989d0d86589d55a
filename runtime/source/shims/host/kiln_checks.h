// Where a kernel meets the outside: the hooks that g++'s instrumentation calls, printf and assert.
#pragma once

#include <stdio.h>

#define KILN_HOOK extern "C" __attribute__((used, noinline)) KILN_UNCHECKED void

namespace kiln_host {

/// Inlined, so that the frame and the return address are those of the hook.
__attribute__((always_inline)) KILN_UNCHECKED inline void check(const void* at, unsigned long bytes, bool write) {
  const auto address = reinterpret_cast<unsigned long>(at);
  const auto frame = reinterpret_cast<unsigned long>(__builtin_frame_address(0));
  if ((address ^ frame) < stack_bytes && frame % stack_bytes > stack_margin) return;
  // Static initialisers run before any runtime is attached.
  if (reinterpret_cast<unsigned long>(runtime) != 1 && bytes > 0)
    runtime->access(address, bytes, write, __builtin_return_address(0));
}

}  // namespace kiln_host

#define KILN_ACCESS_HOOKS(suffix, bytes, ...)                                                                          \
  KILN_HOOK __asan_load##suffix##_noabort(void* at __VA_OPT__(, ) __VA_ARGS__) { kiln_host::check(at, bytes, false); } \
  KILN_HOOK __asan_store##suffix##_noabort(void* at __VA_OPT__(, ) __VA_ARGS__) { kiln_host::check(at, bytes, true); }
KILN_ACCESS_HOOKS(1, 1)
KILN_ACCESS_HOOKS(2, 2)
KILN_ACCESS_HOOKS(4, 4)
KILN_ACCESS_HOOKS(8, 8)
KILN_ACCESS_HOOKS(16, 16)
KILN_ACCESS_HOOKS(N, size, long size)

KILN_HOOK __asan_handle_no_return() {}
KILN_HOOK __asan_before_dynamic_init(const void*) {}
KILN_HOOK __asan_after_dynamic_init() {}

namespace kiln_host {

// The layouts of the sanitizer's records.
struct CheckedType {
  unsigned short kind, info;
  char name[1];
};
struct CheckedPlace {
  const char* file;
  unsigned line, column;
};
struct Misalignment {
  CheckedPlace place;
  const CheckedType* type;
  unsigned char log_alignment;
};
struct BadIndex {
  CheckedPlace place;
  const CheckedType* array;
  const CheckedType* index;
};

template <class... Args>
KILN_UNCHECKED inline int kiln_printf(const char* pattern, Args... args) {
  char text[4096];
  snprintf(text, sizeof text, pattern, args...);
  runtime->print(text);
  return sizeof...(Args);
}

}  // namespace kiln_host

KILN_HOOK __ubsan_handle_type_mismatch_v1(void* record, void* address) {
  const auto& data = *static_cast<kiln_host::Misalignment*>(record);
  char text[256];
  snprintf(text, sizeof text, "misaligned access: %s needs %d-byte alignment and is used", data.type->name,
           1 << data.log_alignment);
  kiln_host::runtime->fault(text, (unsigned long)address, {data.place.file, int(data.place.line)});
}

KILN_HOOK __ubsan_handle_out_of_bounds(void* record, void* index) {
  const auto& data = *static_cast<kiln_host::BadIndex*>(record);
  const bool is_int = data.index->info == (5 << 1 | 1);
  char text[256];
  snprintf(text, sizeof text, "out-of-bounds index %ld into an array of type %s",
           is_int ? int(long(index)) : long(index), data.array->name);
  kiln_host::runtime->fault(text, 0, {data.place.file, int(data.place.line)});
}

// The linker sends memcpy and memset here: the instrumentation leaves them to a library.
extern "C" void* __real_memcpy(void*, const void*, size_t);
extern "C" void* __real_memset(void*, int, size_t);

extern "C" __attribute__((used)) KILN_UNCHECKED void* __wrap_memcpy(void* to, const void* from, size_t bytes) {
  kiln_host::check(from, bytes, false);
  kiln_host::check(to, bytes, true);
  return __real_memcpy(to, from, bytes);
}

extern "C" __attribute__((used)) KILN_UNCHECKED void* __wrap_memset(void* to, int byte, size_t bytes) {
  kiln_host::check(to, bytes, true);
  return __real_memset(to, byte, bytes);
}

// This takes the place of glibc's, so <assert.h> serves as it is.
extern "C" __attribute__((visibility("hidden"), noreturn, used)) KILN_UNCHECKED void __assert_fail(
    const char* condition, const char* file, unsigned line, const char*) noexcept {
  char text[512];
  snprintf(text, sizeof text, "the assertion '%s' failed", condition);
  kiln_host::runtime->fault(text, 0, {file, int(line)});
  __builtin_trap();
}

KILN_UNCHECKED inline void __trap(KILN_SITE) { kiln_host::runtime->fault("__trap() was called", 0, site); }

// <cstdio> undefines printf, so it must have had its turn already.
#include <cstdio>
using kiln_host::kiln_printf;
namespace std {
using kiln_host::kiln_printf;
}
#define printf(...) kiln_printf(__VA_ARGS__)
