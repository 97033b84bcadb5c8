// Decides who may make an agent probe, publish or hold.
#pragma once

#include "agent/base/bucket.h"
#include "agent/kube/api.h"

namespace podcost::protocol {

class Callers {
 public:
  // An HTTP status: 200, or 401, 403, 429 or 503 with the reason.
  using Verdict = std::function<void(int status, const std::string& reason)>;

  Callers(kube::Api& api, std::vector<std::string> allowed_users);

  // Verdicts are cached, and reviews are rationed by address, so that bad tokens cannot flood the API server.
  void check(const std::string& token, const std::string& peer, Verdict verdict);

 private:
  struct Review {
    int status = 0;  // 0 while under way
    std::string reason;
    Instant expires;
    std::vector<Verdict> waiting;
  };
  void conclude(const std::string& key, const kube::Reply& reply);

  kube::Api& api_;
  std::vector<std::string> allowed_users_;
  std::map<std::string, Review> reviews_;  // by the token's digest
  std::map<std::string, Bucket> by_peer_;
  Bucket overall_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::protocol
