#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "os/socket.hpp"

namespace kiln {

/// One end of a socket that carries whole messages between a process and its worker.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> pair();

  [[nodiscard]] int fd() const { return socket_.fd(); }

  /// False if the other end has gone or the deadline passes.
  [[nodiscard]] bool send(std::string_view message, const Deadline& deadline = Deadline::never()) const;

  /// Nothing if the other end has gone or the deadline passes, or if the message is too long.
  [[nodiscard]] std::optional<std::string> receive(const Deadline& deadline, size_t max_bytes = SIZE_MAX) const;

  /// Whether the other end has gone by the deadline. It takes none of its messages.
  [[nodiscard]] bool hangs_up(const Deadline& deadline) const { return socket_.hangs_up(deadline); }

 private:
  Socket socket_;
};

}  // namespace kiln
