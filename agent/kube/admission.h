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
};

struct Review {
  std::string uid;
  bool dry_run = false;
  std::variant<Scaling, Deletion> change;
};

std::optional<Review> decode_review(std::string_view text, std::string_view cost_key);
// An empty `refusal` admits.
std::string encode_verdict(const std::string& uid, const std::string& refusal);

}  // namespace podcost::kube
