// Authenticates and authorises requests that the API server passes on to an APIService.
#pragma once

#include "agent/kube/access_codec.h"
#include "agent/net/server.h"

namespace podcost::hub {

using kube::Access;
using kube::User;

class FrontProxy {
 public:
  explicit FrontProxy(kube::Api& api);

  bool has_loaded() const { return !trust_.authorities.empty(); }
  // The headers count only with a client certificate that the cluster vouches for.
  Result<User> authenticate(const net::Incoming& request) const;
  // Gives an HTTP status: 200, 403 or 503.
  void authorise(const User& user, const Access& access, const std::function<void(int)>& done);

 private:
  void load();

  kube::Api& api_;
  net::Timer timer_;
  kube::ProxyTrust trust_;
  std::map<std::string, Instant> allowed_until_;  // by the review's text
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
