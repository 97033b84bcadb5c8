// An API server on loopback that says only what a test tells it to, when it tells it to.
#pragma once

#include <deque>

#include "agent/kube/api.h"
#include "tests/unit/loopback.h"

namespace podcost::kube {

// One request, on a connection of its own, and the ways to answer it.
class Exchange {
 public:
  explicit Exchange(int descriptor) : socket_(descriptor) {}

  // No request of these tests has a body.
  bool has_arrived() {
    socket_.receive();
    return socket_.received.ends_with("\r\n\r\n");
  }
  const std::string& request() const { return socket_.received; }
  std::string target() const { return split(request(), ' ').at(1); }

  void reply(int status, std::string_view body = "{}", std::string_view headers = "") {
    begin(status, headers);
    emit(body);
    end();
  }
  void begin(int status = 200, std::string_view headers = "") {
    send(fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n{}\r\n", status, headers));
  }
  void emit(std::string_view text) {
    if (!text.empty()) send(fmt::format("{:x}\r\n{}\r\n", text.size(), text));
  }
  void end() { send("0\r\n\r\n"); }
  void hang_up() { shutdown(socket_.descriptor(), SHUT_RDWR); }
  bool client_has_left() { return socket_.receive(); }

 private:
  void send(std::string_view bytes) { EXPECT_TRUE(socket_.send(bytes)); }

  net::Socket socket_;
};

class FakeApiServer : public net::Loopback {
 protected:
  static constexpr int kConcurrency = 2;

  FakeApiServer()
      : api(loop, {.server = url_of(listener_.bind()), .token_file = folder.path() + "/token"}, kConcurrency) {
    EXPECT_EQ(listen(listener_.descriptor(), 128), 0);
    folder.write("/token", "first\n");
  }

  // Waits for the oldest request that has not been handed out yet.
  Exchange& next_request() {
    wait_for([&] {
      const int descriptor = accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
      if (descriptor >= 0) exchanges_.emplace_back(descriptor);
      return exchanges_.size() > handed_out_ && exchanges_[handed_out_].has_arrived();
    });
    return exchanges_.at(handed_out_++);
  }

  // Whatever had been started would arrive ahead of a request that is started now.
  bool nothing_more_was_sent() {
    const net::Call marker = api.start({.verb = "get", .path = "/marker"}, [](const Reply& /*reply*/) {});
    return next_request().target() == "/marker";
  }

 private:
  net::Socket listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  std::deque<Exchange> exchanges_;
  size_t handed_out_ = 0;

 protected:
  Folder folder;
  Api api;
};

}  // namespace podcost::kube
