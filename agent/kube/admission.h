// What the API server asks a webhook, and the answer.
#pragma once

#include <variant>

#include "agent/model/objects.h"

namespace podcost::kube {

// Of a ReplicaSet or a ReplicationController, or of its Scale.
struct Scaling {
  std::string owner_uid;
  model::Subject workload;  // the owner's own controller, if it shows one
  uint64_t generation = 0;  // a Scale has none
  int64_t from = 0, to = 0;
};

struct Deletion {
  std::string ns, name;
  bool evicted = false;
  std::string uid;                // the only one that is meant, if the request says so
  std::optional<model::Pod> pod;  // an eviction brings none
  bool by_kubernetes = false;     // one of Kubernetes' own controllers asks, and not a user in hold.controllers
};

struct Review {
  std::string uid;
  bool dry_run = false;
  std::variant<Scaling, Deletion> change;
};

std::optional<Review> decode_review(std::string_view text, std::string_view cost_key);
// An empty `refusal` admits. With `as_not_found` the asker is told 404 instead of 429, and so does not try again.
std::string encode_verdict(const std::string& uid, const std::string& refusal, bool as_not_found = false);

}  // namespace podcost::kube
