#pragma once

#include <functional>
#include <utility>

namespace kiln {

/// Sole ownership of something that a C interface hands out: a descriptor, a mapping, a driver object.
template <class Raw>
class Handle {
 public:
  Handle() = default;
  Handle(Raw raw, std::function<void(Raw)> release) : raw_(std::move(raw)), release_(std::move(release)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle(Handle&& other) noexcept { swap(other); }
  Handle& operator=(Handle&& other) noexcept {
    Handle(std::move(other)).swap(*this);
    return *this;
  }
  ~Handle() {
    if (release_) release_(raw_);
  }

  [[nodiscard]] Raw get() const { return raw_; }
  explicit operator bool() const { return static_cast<bool>(release_); }

 private:
  void swap(Handle& other) noexcept {
    std::swap(raw_, other.raw_);
    release_.swap(other.release_);
  }

  Raw raw_{};
  std::function<void(Raw)> release_;
};

}  // namespace kiln
