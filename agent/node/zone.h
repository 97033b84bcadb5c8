// Reads the node's zone label, but only while some pod's tie-break needs it.
#pragma once

#include "agent/kube/api.h"

namespace podcost::node {

class Zone {
 public:
  Zone(kube::Api& api, std::string node) : api_(api), node_(std::move(node)) {}

  // Reads the label, unless it was read recently.
  void want();
  // Empty before the first read, and for a node without the label.
  const std::string& name() const { return name_; }

 private:
  kube::Api& api_;
  std::string node_;
  std::string name_;
  Instant next_read_ = kLongAgo;
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
