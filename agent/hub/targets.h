// Finds the pods of an object that owns or selects them.
#pragma once

#include "agent/hub/pod_cache.h"
#include "agent/kube/discovery.h"

namespace podcost::hub {

struct Target {
  std::string api_version;
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  std::optional<model::Selector> selector;
  std::set<std::string> children;  // the names of its ReplicaSets or Jobs

  // Whether pods with this controller are the target's, even if they and the controller have gone.
  bool owns(const std::string& owner_kind, const std::string& owner_name) const;
  std::vector<const model::Pod*> pods(const PodCache& cache) const;
};

class Targets {
 public:
  struct Reference {
    std::string api_version;  // or empty, for the preferred version of `group`
    std::string group;
    std::string type;  // a kind or a plural
    std::string ns;
    std::string name;
  };
  struct Failure {
    bool transient = false;
    std::string message;
  };
  using Found = tl::expected<Target, Failure>;
  using OnFound = std::function<void(const Found&)>;

  explicit Targets(kube::Api& api) : api_(api) {}

  void find(const Reference& reference, const OnFound& done);

 private:
  using OnBody = std::function<void(const std::string&)>;
  void get(kube::Query query, Duration keep, const OnFound& failed, const OnBody& done);
  void read_object(const kube::ApiResource& resource, const Reference& reference, const OnFound& done);
  void add_children(Target target, const OnFound& done);

  kube::Api& api_;
  std::map<std::string, std::pair<Instant, std::string>> cache_;  // by path: the expiry and the body
  Instant pruned_at_ = kLongAgo;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
