#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "base/files.hpp"

namespace kiln {

/// One end of a socket that carries whole messages between a process and its worker.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> pair();

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// False if the other end has gone.
  [[nodiscard]] bool send(std::string_view message) const;

  /// Nothing if the other end has gone or the deadline passes.
  [[nodiscard]] std::optional<std::string> receive(const Deadline& deadline) const;

  /// Blocks until the other end has gone, without taking its messages.
  void wait_for_hangup() const;

 private:
  Descriptor socket_;
};

}  // namespace kiln
