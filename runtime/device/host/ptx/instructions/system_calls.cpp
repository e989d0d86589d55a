#include "device/host/ptx/instructions/system_calls.hpp"

#include <cstdio>
#include <cstring>

#include "base/text.hpp"
#include "device/host/host_memory.hpp"

namespace kiln::ptx {
namespace {

constexpr size_t longest_string = 1 << 16;
constexpr int64_t widest_field = 1 << 12;

/// A thread's view of memory during such a call.
struct Caller {
  Warp& warp;
  uint32_t lane;

  [[nodiscard]] std::byte* in_frame(const Region& region) const {
    return warp.stacks[lane].data() + warp.frame_start(lane) + region.address;
  }

  [[nodiscard]] uint64_t parameter(const Region& region) const {
    uint64_t value = 0;
    std::memcpy(&value, in_frame(region), std::min<size_t>(region.bytes, sizeof value));
    return value;
  }

  /// The next of the values that `cursor` runs over.
  template <class T>
  T take(Address& cursor) const {
    T value{};
    cursor = align_up(cursor, sizeof value) + sizeof value;
    std::memcpy(&value, warp.place(lane, cursor - sizeof value, sizeof value, 1, false).data, sizeof value);
    return value;
  }

  [[nodiscard]] std::string string_at(Address address) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char c = 0; text.size() < longest_string && (c = take<char>(address)) != 0;) text += c;
    return text;
  }
};

template <class T>
std::string printed(const std::string& pattern, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, pattern.c_str(), value), 0), ' ');
  std::snprintf(text.data(), text.size() + 1, pattern.c_str(), value);
  return text;
}

/// `flags` are all between the % and the conversion. One that printf lacks is left as it is written.
std::string format_value(const Caller& caller, Address& cursor, std::string_view flags, char conversion) {
  const size_t size_at = std::min(flags.find_first_of("hlzjt"), flags.size());
  const std::string_view size = flags.substr(size_at);
  std::string pattern = "%";
  int64_t field = 0;
  for (const char c : flags.substr(0, size_at)) {
    const std::string part = c == '*' ? std::to_string(caller.take<int32_t>(cursor)) : std::string(1, c);
    for (const char digit : part) field = digit >= '0' && digit <= '9' ? 10 * field + (digit - '0') : 0;
    if (field > widest_field) return "";
    pattern += part;
  }
  if (conversion == 's') return printed(pattern + 's', caller.string_at(caller.take<Address>(cursor)).c_str());
  if (conversion == 'p') return printed(pattern + 'p', host_pointer(caller.take<Address>(cursor)));
  if (conversion == 'c') return printed(pattern + 'c', caller.take<int>(cursor));
  if (is_among({&conversion, 1}, "e E f F g G a A")) return printed(pattern + conversion, caller.take<double>(cursor));
  if (!is_among({&conversion, 1}, "d i o u x X")) return conversion == '%' ? "%" : pattern + conversion;
  if (size.empty() || size == "h" || size == "hh")
    return printed(pattern.append(size) + conversion, caller.take<int>(cursor));
  return printed(pattern + "ll" + conversion, caller.take<long long>(cursor));
}

/// Gives the number of values, as CUDA's printf does.
int32_t print(const Caller& caller, std::string_view pattern, Address cursor) {
  std::string text;
  int32_t values = 0;
  while (!pattern.empty()) {
    const size_t start = pattern.find('%');
    const size_t end =
        start == std::string_view::npos ? start : pattern.find_first_not_of("-+ #0123456789.*hlzjt", start + 1);
    text += pattern.substr(0, end == std::string_view::npos ? end : start);
    if (end == std::string_view::npos) break;
    text += format_value(caller, cursor, pattern.substr(start + 1, end - start - 1), pattern[end]);
    values += int32_t{pattern[end] != '%'};
    pattern.remove_prefix(end + 1);
  }
  // Launches in other orders would only repeat it.
  Grid& grid = caller.warp.grid;
  if (grid.stream.order != ThreadOrder::ascending) return values;
  if (grid.print_bytes_left.fetch_sub(std::ssize(text)) >= std::ssize(text))
    std::fwrite(text.data(), 1, text.size(), stdout);
  return values;
}

}  // namespace

void emit_system_call(Decoder& d, std::string_view name, const CallSite& site) {
  if (name == "vprintf" && site.parameters.size() == 2) {
    d.emit([site](Warp& warp, Lanes lanes) {
      for (const uint32_t lane : each(lanes)) {
        const Caller caller{warp, lane};
        const int32_t values =
            print(caller, caller.string_at(caller.parameter(site.parameters[0])), caller.parameter(site.parameters[1]));
        for (const Region& result : site.results) {
          std::memcpy(caller.in_frame(result), &values, std::min<size_t>(result.bytes, sizeof values));
        }
      }
    });
  } else if (name == "__assertfail" && !site.parameters.empty()) {
    d.emit([site](Warp& warp, Lanes lanes) {
      const Caller caller{warp, first_lane(lanes)};
      warp.fault(caller.lane,
                 kiln::format("the assertion '{}' failed", caller.string_at(caller.parameter(site.parameters[0]))));
    });
  } else {
    d.refuse(kiln::format("a call of '{}'", name));
  }
}

}  // namespace kiln::ptx
