// The same items, for people and for programs.
#pragma once

#include "agent/base/json.h"
#include "agent/cli/options.h"
#include "agent/cli/output.h"

namespace podcost::cli {

class Listing {
 public:
  Listing(const ClusterOptions& options, Row header, bool namespaced);

  void add(const std::string& ns, Row row, Json item);
  bool empty() const { return entries_.empty(); }
  // By --sort-by, which is a key of the items or one of `aliases`. Numbers fall, as in kubectl top; texts rise.
  Result<> sort(const StringMap& aliases);
  // `more` has further members of the JSON object.
  void print(const std::string& when_empty, Json more = Json::object()) const;

 private:
  const ClusterOptions& options_;
  bool with_namespace_;
  Row header_;
  std::vector<std::pair<Row, Json>> entries_;
};

}  // namespace podcost::cli
