#include "os/socket.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

using Addresses = Handle<addrinfo*>;

Addresses look_up(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (code != 0) fail(Status::environment_error, {}, "cannot find '{}': {}", endpoint.host, gai_strerror(code));
  return {found, freeaddrinfo};
}

/// A resolver cannot be interrupted, so a slow one is left to finish alone.
Addresses look_up(const Endpoint& endpoint, const Deadline& deadline) {
  std::packaged_task<Addresses()> task([endpoint] { return look_up(endpoint); });
  std::future<Addresses> found = task.get_future();
  std::thread(std::move(task)).detach();
  if (found.wait_for(std::chrono::duration<double>(std::min(deadline.seconds_left(), 3600.0))) !=
      std::future_status::ready) {
    fail(Status::environment_error, {}, "looking up '{}' took too long", endpoint.host);
  }
  return found.get();
}

Descriptor open_socket(const addrinfo& address) {
  return own_descriptor(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void set_option(const Descriptor& fd, int level, int option, int value = 1) {
  setsockopt(fd.get(), level, option, &value, sizeof value);
}

/// Messages go at once, and a peer that has vanished is noticed within minutes.
Socket connected(Descriptor fd) {
  set_option(fd, IPPROTO_TCP, TCP_NODELAY);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  return Socket(std::move(fd));
}

}  // namespace

Socket Socket::connect(const Endpoint& endpoint, const Deadline& deadline) {
  const Addresses addresses = look_up(endpoint, deadline);
  int cause = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Descriptor fd = open_socket(*address);
    cause = !fd || ::connect(fd.get(), address->ai_addr, address->ai_addrlen) != 0 ? errno : 0;
    if (cause == EINPROGRESS) {
      socklen_t size = sizeof cause;
      cause = ETIMEDOUT;
      if (wait_for_events({fd.get()}, POLLOUT, deadline)) getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &cause, &size);
    }
    if (cause == 0) return connected(std::move(fd));
  }
  errno = cause;
  fail(Status::environment_error, {}, "cannot connect to {}: {}", to_string(endpoint), system_message());
}

Socket Socket::listen(const Endpoint& endpoint) {
  const Addresses addresses = look_up(endpoint);
  const addrinfo& address = *addresses.get();
  Descriptor fd = open_socket(address);
  if (fd) set_option(fd, SOL_SOCKET, SO_REUSEADDR);
  if (!fd || bind(fd.get(), address.ai_addr, address.ai_addrlen) != 0 || ::listen(fd.get(), SOMAXCONN) != 0) {
    fail(Status::environment_error, {}, "cannot listen on {}: {}", to_string(endpoint), system_message());
  }
  return Socket(std::move(fd));
}

Endpoint Socket::local_endpoint() const {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getsockname(fd(), address, &size) != 0 || getnameinfo(address, size, host.data(), host.size(), port.data(),
                                                            port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    fail(Status::environment_error, {}, "cannot read a socket's address: {}", system_message());
  }
  return {host.data(), std::stoi(port.data())};
}

std::optional<Socket> Socket::accept() const {
  Descriptor accepted = own_descriptor(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  return accepted ? std::optional(connected(std::move(accepted))) : std::nullopt;
}

bool Socket::send(std::string_view bytes, const Deadline& deadline) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno != EAGAIN || !wait_for_events({fd()}, POLLOUT, deadline))) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::string_view Socket::receive(std::span<char> buffer, const Deadline& deadline) const {
  while (true) {
    const ssize_t got = recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got >= 0) return {buffer.data(), static_cast<size_t>(got)};
    if (errno != EAGAIN || !wait_readable({fd()}, deadline)) return {};
  }
}

bool Socket::hangs_up(const Deadline& deadline) const { return wait_for_events({fd()}, POLLRDHUP, deadline); }

void Socket::stop_sending() const { shutdown(fd(), SHUT_WR); }

bool is_loopback(std::string_view host) {
  in_addr number{};
  const bool is_ipv4 = inet_pton(AF_INET, std::string(host).c_str(), &number) == 1;
  return is_ipv4 ? ntohl(number.s_addr) >> 24 == 127 : host == "localhost" || host == "::1";
}

}  // namespace kiln
