#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace kiln {

/// Values by key, of which the least recently used go when their costs add up to more than the capacity.
template <class T>
class Lru {
 public:
  explicit Lru(int64_t capacity) : capacity_(capacity) {}

  /// Null if it is absent. It allocates nothing.
  const T* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  void put(std::string_view key, T value, int64_t cost = 1) {
    if (const auto found = index_.find(key); found != index_.end()) remove(found->second);
    if (cost > capacity_) return;
    entries_.push_front({std::string(key), std::move(value), cost});
    index_.emplace(entries_.front().key, entries_.begin());
    for (total_ += cost; total_ > capacity_;) remove(std::prev(entries_.end()));
  }

 private:
  struct Entry {
    std::string key;
    T value;
    int64_t cost;
  };
  using Position = typename std::list<Entry>::iterator;

  void remove(Position entry) {
    total_ -= entry->cost;
    index_.erase(entry->key);
    entries_.erase(entry);
  }

  int64_t capacity_;
  int64_t total_ = 0;
  std::list<Entry> entries_;  ///< the most recently used first
  std::unordered_map<std::string_view, Position> index_;
};

}  // namespace kiln
