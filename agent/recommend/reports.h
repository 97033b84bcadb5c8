// Indexes the nodes' latest reports as they arrive, so that no pass has to read all of them at once.
#pragma once

#include <map>

#include "agent/sample/report.h"

namespace podcost::recommend {

using Owner = std::pair<std::string, std::string>;  // a controller's kind and name

class Reports {
 public:
  struct Entry {
    const std::string* epoch;
    const sample::WorkloadUsage* usage;
  };
  using ByOwner = std::map<Owner, std::vector<Entry>>;

  Reports() = default;
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;

  void put(const std::string& uid, sample::Report report);
  void remove(const std::string& uid);
  void clear();

  // Good until the next change. Entries of whole pods, which name no container, are left out.
  const ByOwner& in_namespace(const std::string& ns) const;

 private:
  std::map<std::string, sample::Report> reports_;  // by UID
  std::map<std::string, ByOwner> by_namespace_;
};

}  // namespace podcost::recommend
