// Stream sockets in which every wait has a deadline, and a closed peer raises no signal.
#pragma once

#include <optional>
#include <span>

#include "base/clock.hpp"
#include "os/files.hpp"
#include "os/url.hpp"

namespace kiln {

class Socket {
 public:
  explicit Socket(Descriptor fd) : fd_(std::move(fd)) {}

  /// The deadline covers looking the name up too.
  static Socket connect(const Endpoint& endpoint, const Deadline& deadline);
  static Socket listen(const Endpoint& endpoint);

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// In numbers.
  [[nodiscard]] Endpoint local_endpoint() const;

  /// A connection that is waiting, if there is one.
  [[nodiscard]] std::optional<Socket> accept() const;

  /// False if the other end has gone or the deadline passes.
  [[nodiscard]] bool send(std::string_view bytes, const Deadline& deadline) const;
  /// What has arrived, as a view into `buffer`. Empty if the other end has gone or the deadline passes.
  [[nodiscard]] std::string_view receive(std::span<char> buffer, const Deadline& deadline) const;

  /// Whether the other end has gone by the deadline. It takes none of its bytes.
  [[nodiscard]] bool hangs_up(const Deadline& deadline) const;
  void stop_sending() const;

 private:
  Descriptor fd_;
};

/// Whether a name or a number can only mean this machine.
bool is_loopback(std::string_view host);

}  // namespace kiln
