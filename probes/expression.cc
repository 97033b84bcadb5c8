#include "probes/expression.h"

#include <algorithm>
#include <limits>

namespace podcost::probes {
namespace {

// Within an evaluation NaN stands for "no value", so arithmetic passes it on by itself.
constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

double combine(Expression::Node::Kind kind, double left, double right) {
  using Kind = Expression::Node::Kind;
  if (kind == Kind::first) return std::isnan(left) ? right : left;
  if (std::isnan(left) || std::isnan(right)) return kNoValue;
  switch (kind) {
    case Kind::negate: return -left;
    case Kind::add: return left + right;
    case Kind::subtract: return left - right;
    case Kind::multiply: return left * right;
    case Kind::divide: return right == 0 ? kNoValue : left / right;
    case Kind::min: return std::min(left, right);
    default: return std::max(left, right);
  }
}

struct Operand {
  double value = kNoValue;
  bool is_constant = false;
  std::optional<double> fallback;
};

Operand operate(Expression::Node::Kind kind, const Operand& left, const Operand& right) {
  Operand result{combine(kind, left.value, right.value), left.is_constant && right.is_constant,
                 left.fallback ? left.fallback : right.fallback};
  if (kind != Expression::Node::Kind::first) return result;
  if (!std::isnan(left.value)) {
    result.fallback = left.fallback;
  } else {
    result.fallback = right.is_constant ? right.value : right.fallback;
  }
  return result;
}

}  // namespace

Expression::Evaluation Expression::evaluate_in_detail(const Lookup& lookup, double unix_seconds) const {
  using Kind = Node::Kind;
  Evaluation evaluation;
  std::vector<Operand> operands;
  operands.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    if (node.kind == Kind::number) {
      operands.push_back({.value = node.number, .is_constant = true});
    } else if (node.kind == Kind::time) {
      operands.push_back({.value = unix_seconds});
    } else if (node.kind == Kind::reading || node.kind == Kind::rate) {
      operands.push_back({.value = lookup(readings_[node.left], node.kind == Kind::rate).value_or(kNoValue)});
    } else if (node.kind == Kind::subtract && nodes_[node.left].kind == Kind::time && operands[node.right].value == 0 &&
               !operands[node.right].is_constant) {
      // With no job, `min(started)` is 0, and the idle pod would seem to have worked since 1970.
      evaluation.lacks_a_time = true;
      operands.emplace_back();
    } else {
      operands.push_back(operate(node.kind, operands[node.left], operands[node.right]));
    }
  }
  if (!operands.empty() && !std::isnan(operands.back().value)) {
    evaluation.value = operands.back().value;
    evaluation.fallback = operands.back().fallback;
  }
  return evaluation;
}

bool Expression::needs_reply() const {
  return std::any_of(readings_.begin(), readings_.end(), [](const Reading& reading) { return !reading.of_cgroup; });
}

}  // namespace podcost::probes
