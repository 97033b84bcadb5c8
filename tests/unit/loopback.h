// Servers and raw connections on 127.0.0.1, all on one loop.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/net/client.h"
#include "agent/net/server.h"
#include "tests/unit/support.h"

namespace podcost::net {

class Socket {
 public:
  explicit Socket(int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  ~Socket() { close(descriptor_); }

  // To a free port, which it returns. Without listen(), connections to it are refused.
  int bind() const {
    sockaddr_in address = address_of(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(::bind(descriptor_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
  }
  void listen() const { EXPECT_EQ(::listen(descriptor_, 8), 0); }
  void connect(int port) const {
    const sockaddr_in address = address_of(port);
    EXPECT_EQ(::connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  // Takes what fits without waiting off the front of `bytes`, and says whether that was all.
  bool send(std::string_view& bytes) const {
    bytes.remove_prefix(
        std::max<ssize_t>(0, ::send(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
    return bytes.empty();
  }
  // Adds what has arrived to `received`, and says whether the other side has hung up.
  bool receive() {
    std::array<char, 16384> buffer{};
    const ssize_t length = recv(descriptor_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (length > 0) received.append(buffer.data(), length);
    return length == 0 || (length < 0 && errno != EAGAIN);
  }
  int descriptor() const { return descriptor_; }

  std::string received;

 private:
  static sockaddr_in address_of(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

  int descriptor_;
};

class Loopback : public testing::Test {
 protected:
  static std::string url_of(int port) { return "http://127.0.0.1:" + std::to_string(port); }

  void wait_for(const std::function<bool()>& condition) {
    const Instant deadline = Clock::now() + 60s;
    Timer tick(loop);
    tick.every(1ms, [] {});
    loop.run_until([&] { return condition() || Clock::now() > deadline; });
    ASSERT_LE(Clock::now(), deadline);
  }

  Response fetch(Request request) {
    std::optional<Response> response;
    request.timeout = 60s;
    const Call call = client.start(std::move(request), [&](Response got) { response = std::move(got); });
    wait_for([&] { return response.has_value(); });
    return response.value();
  }

  Loop loop;
  Client client{loop, 4};
  Lifetime lifetime;
};

}  // namespace podcost::net
