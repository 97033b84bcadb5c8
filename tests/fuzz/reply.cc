// The input is a reply's body.
#include "probes/reply.h"

#include "probes/expression.h"
#include "tests/fuzz/fuzz.h"

using namespace podcost::probes;

namespace {

// Nothing for a bad reply.
std::vector<std::optional<double>> values_in(std::string_view reply, size_t piece_size, const Listener& listener) {
  static const std::vector<Reading> kWanted =
      Expression::parse(R"(cost + a + a.b + a[0] + a[*].b + [*][*] + ["é"] + a{b="c"} + a{b!="c",d=""} + a_total
          + ["a b"] + a:b + count(a) + count(a[*].b) + min(a) + max(a[*].b) + a{b=~"c.*|[0-9]+"} + a[*]{c!~"d?"}.b
          + a[*].b{c="d"} + count([*]{b="c"}) + a{b!=""}[*]{c="d"}.b[*]{c="d"})")
          ->readings();
  ReplyReader reader(kWanted, listener);
  feed_in_pieces(reply, piece_size, [&](std::string_view piece) { return reader.feed(piece); });
  std::vector<std::optional<double>> values;
  if (reader.finish()) return values;
  for (size_t i = 0; i < kWanted.size(); ++i) {
    const auto value = reader.value(i);
    values.push_back(value && std::isnan(*value) ? std::nullopt : value);
  }
  return values;
}

}  // namespace

void fuzz(std::string_view input) {
  const auto whole = values_in(input, input.size(), {});
  require(values_in(input, 1 + input.size() % 7, {}) == whole, "how a reply is split changes nothing");
  require(values_in(input, input.size(), [](const std::string& /*reading*/, double /*value*/) {}) == whole,
          "`check`, which lists every reading, finds what the agent finds");
}
