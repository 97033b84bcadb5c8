#include "agent/hub/metrics/front_proxy.h"

#include <algorithm>

#include "agent/base/log.h"
#include "agent/net/certificates.h"

namespace podcost::hub {

FrontProxy::FrontProxy(kube::Api& api) : api_(api), timer_(api.loop()) { load(); }

void FrontProxy::load() {
  api_.send(lifetime_, kube::Query::get(kube::kConfigMaps, "kube-system", "extension-apiserver-authentication"),
            [this](const kube::Reply& reply) {
              timer_.after(jittered(reply.ok() ? 1min : 3s), [this] { load(); });
              if (!reply.ok())
                return log::complain("front proxy", "cannot learn who may call the metrics API: " + reply.error);
              trust_ = kube::decode_proxy_trust(reply.body);
              if (trust_.authorities.empty())
                log::complain(
                    "front proxy",
                    "the API server has no --requestheader-client-ca-file, so it cannot serve custom metrics");
            });
}

Result<User> FrontProxy::authenticate(const net::Incoming& request) const {
  const auto proxy = net::verify_client(request.certificates, trust_.authorities);
  if (!proxy) return tl::make_unexpected(proxy.error());
  if (!trust_.allowed_names.empty() &&
      std::find(trust_.allowed_names.begin(), trust_.allowed_names.end(), *proxy) == trust_.allowed_names.end()) {
    return fail("the client certificate is not the API server's");
  }
  User user;
  for (const auto& [header, value] : request.headers) {
    const auto is_header = [&name = header](const std::string& known) { return lower_case(known) == name; };
    if (user.name.empty() && std::any_of(trust_.user_headers.begin(), trust_.user_headers.end(), is_header))
      user.name = value;
    if (std::any_of(trust_.group_headers.begin(), trust_.group_headers.end(), is_header)) user.groups.push_back(value);
    for (const std::string& prefix : trust_.extra_prefixes) {
      if (header.starts_with(lower_case(prefix)))
        user.extra[url_unescape(header.substr(prefix.size()))].push_back(value);
    }
  }
  if (user.name.empty()) return fail("the request names no user");
  return user;
}

void FrontProxy::authorise(const User& user, const Access& access, const std::function<void(int)>& done) {
  const kube::Query query = kube::review_access(user, access);
  std::erase_if(allowed_until_, [now = Clock::now()](const auto& entry) { return now >= entry.second; });
  if (allowed_until_.contains(query.body)) return done(200);
  api_.send(lifetime_, query, [this, key = query.body, done](const kube::Reply& reply) {
    if (!reply.ok()) log::complain("access review", "cannot review a caller's access: " + reply.error);
    const bool allowed = kube::is_allowed(reply);
    if (allowed) allowed_until_[key] = Clock::now() + 1min;
    done(!reply.ok() ? 503 : allowed ? 200 : 403);
  });
}

}  // namespace podcost::hub
