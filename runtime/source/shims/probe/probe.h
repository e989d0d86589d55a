// clang-format off
// Comes after a kernel's source, and describes its parameters as types. Every name is Kiln's, since any other may be a
// macro by now.
#ifdef __CUDACC_RTC__
#define KILN_OFFSET(type, member) (size_t) __INTADDR__(&((type*)0)->member)
#else
#define KILN_OFFSET(type, member) __builtin_offsetof(type, member)
#endif

template <class... kiln_ts> __device__ char kiln_signature;
template <class... kiln_ts> struct kiln_list;
template <class kiln_t, class kiln_number, size_t kiln_size, size_t kiln_alignment> struct kiln_struct;
template <class kiln_t, class kiln_number> struct kiln_enum;
template <class kiln_t, size_t kiln_extent> struct kiln_array;
template <class kiln_t, size_t kiln_offset, size_t kiln_struct_size> struct kiln_member;
template <class kiln_t> struct kiln_is { using type = kiln_t; };

// The number that is a struct's only member, or void.
template <class kiln_t, class kiln_u> struct kiln_if_same {};
template <class kiln_t> struct kiln_if_same<kiln_t, kiln_t> : kiln_is<void> {};
template <class kiln_t> struct kiln_exactly {
  template <class kiln_u, class = typename kiln_if_same<kiln_t, kiln_u>::type> __device__ operator kiln_u() const;
};
template <class kiln_t, class kiln_numbers, class = void> struct kiln_only : kiln_is<void> {};
template <class kiln_t, class kiln_void, class kiln_n, class... kiln_ns>
struct kiln_only<kiln_t, kiln_list<kiln_n, kiln_ns...>, kiln_void> : kiln_only<kiln_t, kiln_list<kiln_ns...>> {};
template <class kiln_t, class kiln_n, class... kiln_ns>
struct kiln_only<kiln_t, kiln_list<kiln_n, kiln_ns...>,
                 decltype(typename kiln_if_same<char[sizeof(kiln_t)], char[sizeof(kiln_n)]>::type(),
                          void(kiln_t{kiln_exactly<kiln_n>{}}))> : kiln_is<kiln_n> {};
template <class kiln_t, bool = __is_aggregate(kiln_t)> struct kiln_number_in : kiln_is<void> {};
template <class kiln_t> struct kiln_number_in<kiln_t, true>
    : kiln_only<kiln_t, kiln_list<int, unsigned, long, unsigned long, long long, unsigned long long, float, double>> {};

template <class kiln_t, int = __is_enum(kiln_t) ? 1 : __is_class(kiln_t) || __is_union(kiln_t) ? 2 : 0>
struct kiln_by_kind : kiln_is<kiln_t> {};
template <class kiln_t> struct kiln_by_kind<kiln_t, 1> : kiln_is<kiln_enum<kiln_t, __underlying_type(kiln_t)>> {};
template <class kiln_t> struct kiln_by_kind<kiln_t, 2>
    : kiln_is<kiln_struct<kiln_t, typename kiln_number_in<kiln_t>::type, sizeof(kiln_t), alignof(kiln_t)>> {};

template <class kiln_t> struct kiln_described : kiln_by_kind<kiln_t> {};
template <class kiln_t> struct kiln_described<const kiln_t> : kiln_described<kiln_t> {};
template <class kiln_t, size_t kiln_n> struct kiln_described<kiln_t[kiln_n]>
    : kiln_is<kiln_array<typename kiln_described<kiln_t>::type, kiln_n>> {};
template <class kiln_t, size_t kiln_n> struct kiln_described<const kiln_t[kiln_n]> : kiln_described<kiln_t[kiln_n]> {};

// For a member that is given member by member. Its type may have no name, and then cannot be in a mangled one.
struct kiln_a_struct;
template <class kiln_t, bool = __is_class(kiln_t) || __is_union(kiln_t)> struct kiln_outlined : kiln_described<kiln_t> {};
template <class kiln_t> struct kiln_outlined<kiln_t, true>
    : kiln_is<kiln_struct<kiln_a_struct, void, sizeof(kiln_t), alignof(kiln_t)>> {};
template <class kiln_t, size_t kiln_n> struct kiln_outlined<kiln_t[kiln_n], false>
    : kiln_is<kiln_array<typename kiln_outlined<kiln_t>::type, kiln_n>> {};

template <class kiln_t> struct kiln_parameters : kiln_is<void> {};
template <class... kiln_ts> struct kiln_parameters<void (*)(kiln_ts...)>
    : kiln_is<kiln_list<typename kiln_described<kiln_ts>::type...>> {};

template <int kiln_n, class kiln_t> struct kiln_parameter {};
template <int kiln_n, class kiln_t, class... kiln_ts> struct kiln_parameter<kiln_n, void (*)(kiln_t, kiln_ts...)>
    : kiln_parameter<kiln_n - 1, void (*)(kiln_ts...)> {};
template <class kiln_t, class... kiln_ts> struct kiln_parameter<0, void (*)(kiln_t, kiln_ts...)> : kiln_is<kiln_t> {};

// The struct in an array or a table of structs.
template <class kiln_t> struct kiln_element : kiln_is<kiln_t> {};
template <class kiln_t> struct kiln_element<kiln_t*> : kiln_element<kiln_t> {};
template <class kiln_t> struct kiln_element<kiln_t* const> : kiln_element<kiln_t> {};
template <class kiln_t, size_t kiln_n> struct kiln_element<kiln_t[kiln_n]> : kiln_element<kiln_t> {};
