// Parses and evaluates expressions, which turn a probe's readings into one number.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "probes/reading.h"

namespace podcost::probes {

inline constexpr size_t kMaxExpressionLength = 1024;
inline constexpr int kMaxExpressionDepth = 32;
// Each may hold kMaxPatternBytes, for every pod that has the expression.
inline constexpr size_t kMaxPatterns = 8;

class Expression {
 public:
  // Gives a reading's value, or its rate.
  using Lookup = std::function<std::optional<double>(const Reading&, bool rate)>;

  struct Node {
    enum class Kind { number, reading, rate, time, negate, add, subtract, multiply, divide, min, max, first };
    Kind kind = Kind::number;
    double number = 0;
    size_t left = 0;  // an earlier node; for reading and rate, an index into the readings
    size_t right = 0;
  };

  // The error says what was expected, and where.
  static tl::expected<Expression, std::string> parse(std::string_view text);

  struct Evaluation {
    std::optional<double> value;
    std::optional<double> fallback;  // the 0 of an `or 0` without which there would be no value
    bool lacks_a_time = false;       // something that was to be taken from time() was 0
  };

  // `unix_seconds` is what time() gives.
  Evaluation evaluate_in_detail(const Lookup& lookup, double unix_seconds) const;
  std::optional<double> evaluate(const Lookup& lookup, double unix_seconds = NAN) const {
    return evaluate_in_detail(lookup, unix_seconds).value;
  }

  const std::string& text() const { return text_; }
  const std::vector<Reading>& readings() const { return readings_; }
  bool needs_reply() const;
  // Warnings about parts of the expression that may not mean what the author intended, whatever the reply is.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  friend class Parser;

  std::string text_;
  std::vector<Node> nodes_;  // operands come first, and the root last
  std::vector<Reading> readings_;
  std::vector<std::string> notes_;
};

}  // namespace podcost::probes
