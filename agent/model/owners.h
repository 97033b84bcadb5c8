// What podcost knows about each kind of object that owns pods.
#pragma once

#include <string_view>

namespace podcost::model {

struct OwnerTraits {
  // Whether its controller reads the deletion cost.
  enum class Costs { read, ignored, unknown };
  // Which pods its controller deletes.
  enum class Deletes {
    surplus,     // the pods beyond spec.replicas; the gate sees these scale-downs
    by_ordinal,  // one named pod after another, and none while any of its pods is unready
    by_node,     // any old pod, picked at random at each try, up to maxUnavailable
    other,
  };

  std::string_view kind;
  std::string_view api_version;  // empty if the kind is not built in
  std::string_view plural;
  std::string_view short_name;
  Costs costs = Costs::unknown;
  Deletes deletes = Deletes::other;

  bool is_gated() const { return deletes == Deletes::surplus; }
  bool reads_costs() const { return costs == Costs::read; }
  bool ignores_costs() const { return costs == Costs::ignored; }
};

// A pod with no owner has the kind "Pod". A kind that podcost does not know gets the defaults.
const OwnerTraits& traits_of(std::string_view kind);

}  // namespace podcost::model
