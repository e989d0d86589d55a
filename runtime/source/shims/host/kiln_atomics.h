// Atomics, and the loads and stores that differ from plain ones only by a hint to the GPU's caches.
#pragma once

namespace kiln_host {

/// Replaces *at by update(*at) in one step, and returns the old value.
template <class T, class Update>
inline T atomically(T* at, Update update) {
  using Word =
      std::conditional_t<sizeof(T) == 2, unsigned short, std::conditional_t<sizeof(T) == 4, unsigned, unsigned long>>;
  static_assert(sizeof(T) == sizeof(Word));
  Word* word = reinterpret_cast<Word*>(at);
  Word old = *static_cast<volatile Word*>(word);
  while (!__atomic_compare_exchange_n(word, &old, bits_as<Word>(T(update(bits_as<T>(old)))), false, __ATOMIC_SEQ_CST,
                                      __ATOMIC_SEQ_CST)) {
  }
  return bits_as<T>(old);
}

}  // namespace kiln_host

#define KILN_ATOMIC_IN_SCOPE(name, updated, ...)                                   \
  template <class T>                                                               \
  inline T name(T* at, __VA_ARGS__ __VA_OPT__(, ) std::type_identity_t<T> value) { \
    return kiln_host::atomically(at, [&](T old) { return updated; });              \
  }
#define KILN_ATOMIC(name, ...)                    \
  KILN_ATOMIC_IN_SCOPE(name, __VA_ARGS__)         \
  KILN_ATOMIC_IN_SCOPE(name##_block, __VA_ARGS__) \
  KILN_ATOMIC_IN_SCOPE(name##_system, __VA_ARGS__)

KILN_ATOMIC(atomicAdd, old + value)
KILN_ATOMIC(atomicSub, old - value)
KILN_ATOMIC(atomicExch, value)
KILN_ATOMIC(atomicMin, value < old ? value : old)
KILN_ATOMIC(atomicMax, value > old ? value : old)
KILN_ATOMIC(atomicAnd, old& value)
KILN_ATOMIC(atomicOr, old | value)
KILN_ATOMIC(atomicXor, old ^ value)
KILN_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
KILN_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
KILN_ATOMIC(atomicCAS, old == expected ? value : old, std::type_identity_t<T> expected)

// The vector forms are atomic for each element.
inline float2 atomicAdd(float2* at, float2 value) { return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y)}; }
inline float4 atomicAdd(float4* at, float4 value) {
  return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y), atomicAdd(&at->z, value.z),
          atomicAdd(&at->w, value.w)};
}

#define KILN_HINTED_LOAD(name)   \
  template <class T>             \
  inline T name(const T* from) { \
    return *from;                \
  }
KILN_HINTED_LOAD(__ldg)
KILN_HINTED_LOAD(__ldca)
KILN_HINTED_LOAD(__ldcg)
KILN_HINTED_LOAD(__ldcs)
KILN_HINTED_LOAD(__ldlu)
KILN_HINTED_LOAD(__ldcv)

#define KILN_HINTED_STORE(name)                            \
  template <class T>                                       \
  inline void name(T* to, std::type_identity_t<T> value) { \
    *to = value;                                           \
  }
KILN_HINTED_STORE(__stwb)
KILN_HINTED_STORE(__stcg)
KILN_HINTED_STORE(__stcs)
KILN_HINTED_STORE(__stwt)
