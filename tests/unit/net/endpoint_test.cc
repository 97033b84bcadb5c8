#include "agent/protocol/endpoint.h"

#include "tests/unit/loopback.h"

namespace podcost::net {
namespace {

// A real probe of a server that sends exactly the bytes given.
class Probing : public Loopback {
 protected:
  void start(int port, Duration timeout = 60s) {
    poll.reset();
    const probes::Fetch fetch = [this](const probes::Plan& plan, auto body, auto done) {
      return protocol::fetch_endpoint(client, plan, std::move(body), std::move(done));
    };
    poller.emplace(probes::Plan{url_of(port) + "/cost", 5s, timeout, {probes::Expression::parse("cost").value()}}, 0,
                   probes::Poller::Dependencies{
                       .fetch = fetch, .now = Clock::now, .done = [this](const probes::Poll& got) { poll = got; }});
    poller->poll_now();
  }

  // The value, or the outcome and its message.
  std::string result() {
    wait_for([&] { return poll.has_value(); });
    if (const probes::Trouble& trouble = poll.value().trouble) {
      return fmt::format("{}: {}", name_of(trouble->outcome), trouble->message);
    }
    return fmt::format("{}", poll->values.at(0).value_or(NAN));
  }

  std::string probe(std::string_view reply, bool hang_up = true) {
    const Socket listener(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    const int port = listener.bind();
    listener.listen();
    start(port);
    int accepted = -1;
    wait_for([&] { return (accepted = accept(listener.descriptor(), nullptr, nullptr)) >= 0; });
    Socket connection(accepted);
    wait_for([&] { return connection.receive() || connection.received.ends_with("\r\n\r\n"); });
    request = connection.received;
    wait_for([&] { return connection.send(reply) || poll; });
    if (hang_up) shutdown(accepted, SHUT_WR);
    return result();
  }

  std::optional<probes::Poll> poll;
  std::optional<probes::Poller> poller;
  std::string request;
};

TEST_F(Probing, RepliesAsFrameworksAndShellScriptsSendThemAllWork) {
  for (const char* reply :
       {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Type: text/html\r\n\r\n42", "HTTP/1.0 200 OK\r\n\r\n42\r\n",
        "HTTP/1.1 200 OK\n\n42\n", "HTTP/1.1 202\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n4\r\n1\r\n2\r\n0\r\n\r\n",
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n42"}) {
    EXPECT_EQ(probe(reply), "42") << reply;
  }
  EXPECT_TRUE(request.starts_with("GET /cost HTTP/1.1\r\n")) << request;
}

TEST_F(Probing, OnlyAWhole2xxReplyCounts) {
  EXPECT_THAT(probe("HTTP/1.1 503 Busy\r\n\r\n42"), Says("http_error: the endpoint answered HTTP 503"));
  EXPECT_THAT(probe("HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:1/other\r\n\r\n42"),
              Says("http://127.0.0.1:1/other"));
  EXPECT_THAT(probe("HTTP/1.1 204 No Content\r\n\r\n"), Says("bad_reply: the reply is empty"));
  EXPECT_THAT(probe("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n42"), Says("bad_reply"));
  EXPECT_THAT(probe("SSH-2.0-server\r\n"), Says("not HTTP"));
  EXPECT_THAT(probe(""), Says("unreachable"));
}

TEST_F(Probing, AReplyPastTheLimitsIsRefusedWithoutWaitingForItsEnd) {
  EXPECT_THAT(probe("HTTP/1.1 200 OK\r\n\r\n{" + std::string(300 << 10, ' '), false), Says("too_large"));
  EXPECT_THAT(probe("HTTP/1.1 200 OK\r\n" + repeated("X-Padding: xxxxxxxxxx\r\n", 2000), false), Says("too_large"));
  EXPECT_THAT(probe("HTTP/1.1 500 Oops\r\n\r\n" + std::string(100 << 10, 'x'), false), Says("http_error"));
}

TEST_F(Probing, AClosedPortAndASilentOneAreToldApart) {
  const Socket socket;
  const int port = socket.bind();
  start(port);
  EXPECT_EQ(result(), "unreachable: cannot connect: Connection refused");
  socket.listen();
  start(port, 30ms);
  EXPECT_THAT(result(), Says("timeout: "));
}

TEST_F(Probing, AHangingPodDelaysNoOther) {
  const Socket hanging;
  const std::string url = url_of(hanging.bind());
  hanging.listen();
  const Call call = client.start({.url = url, .timeout = 1h}, [](const Response& /*response*/) { ADD_FAILURE(); });
  EXPECT_EQ(probe("HTTP/1.0 200 OK\r\n\r\n42"), "42");
}

TEST_F(Probing, NoProxyIsUsed) {
  const Socket proxy;
  setenv("http_proxy", url_of(proxy.bind()).c_str(), 1);
  unsetenv("no_proxy");
  unsetenv("NO_PROXY");
  EXPECT_EQ(probe("HTTP/1.0 200 OK\r\n\r\n42"), "42");
  unsetenv("http_proxy");
}

}  // namespace
}  // namespace podcost::net
