// The one HTTP server: HTTP/1.1 by Beast, with or without TLS, and with every resource bounded.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/base/result.h"
#include "agent/base/text.h"
#include "agent/net/loop.h"

namespace podcost::net {

struct Incoming {
  std::string method;
  std::string path;  // still percent-encoded
  StringMap query;
  std::vector<std::pair<std::string, std::string>> headers;  // with names in lower case
  std::string body;
  std::string peer;
  // The client's certificates in PEM, its own first. It holds the key, but nobody has checked who signed them.
  std::vector<std::string> certificates;
};

struct Outgoing {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  bool closes_connection = false;
};

inline Outgoing json_reply(std::string body, int status = 200) { return {status, std::move(body), "application/json"}; }
inline Outgoing metrics_reply(std::string body) {
  return {200, std::move(body), "text/plain; version=0.0.4; charset=utf-8"};
}

// To be called once, at once or later.
using Respond = std::function<void(Outgoing)>;
using Handler = std::function<void(const Incoming&, const Respond&)>;

struct ServerOptions {
  std::string address;  // "HOST:PORT", or ":PORT" for every address
  size_t max_body = 256 << 10;
  size_t max_connections = 32;
  std::string tls_dir;  // with tls.crt and tls.key, read again when they change
};

class Server {
 public:
  static Result<Server> listen(Loop& loop, const ServerOptions& options, Handler handler);

  int port() const;
  // Whether there is a usable certificate.
  bool has_certificate();

  // For a process that will soon end. It goes on accepting and answering, but each reply now closes its connection, so
  // that a client who would have kept it connects anew, to a successor.
  void drain();
  // A request has reached the handler, and its reply has not all been sent.
  bool owes_replies() const;

 private:
  class Listener;
  class Session;
  std::shared_ptr<Listener> listener_;
};

}  // namespace podcost::net
