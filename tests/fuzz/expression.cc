// The input is an expression.
#include "probes/expression.h"

#include "probes/reply.h"
#include "tests/fuzz/fuzz.h"

using namespace podcost::probes;

void fuzz(std::string_view input) {
  const auto expression = Expression::parse(input);
  if (!expression) return require(!expression.error().empty(), "a refusal names its cause");
  const auto value = expression->evaluate(
      [](const Reading& reading, bool rate) -> std::optional<double> {
        if (reading.text.size() % 3 == 0) return std::nullopt;
        return rate ? INFINITY : static_cast<double>(reading.text.size()) - 1;
      },
      1e9);
  require(!value || !std::isnan(*value), "NaN is no value");

  for (const char* reply : {R"({"a": [{"b": 1, "c": "d"}, [{"b": [null, {}]}], "2026-01-05T10:00:00Z"], "b": "c"})",
                            "# TYPE a counter\na{b=\"c\\d\"} 1 2\na_total 3\n", "a b: 1\nb=2 c=3\n"}) {
    ReplyReader reader(expression->readings());
    reader.feed(reply);
    const Trouble trouble = reader.finish();
    require(!trouble || trouble->outcome == Outcome::bad_reply, "no expression is too much for a small reply");
    for (const std::string& note : reader.notes()) require(!note.empty(), "a note says something");
  }

  for (const Reading& reading : expression->readings()) {
    if (reading.text.size() > kMaxExpressionLength) continue;
    const auto again = Expression::parse(reading.text);
    require(again && again->readings().size() == 1 && again->readings()[0].text == reading.text &&
                again->readings()[0].of_cgroup == reading.of_cgroup && again->readings()[0].take == reading.take,
            "a reading's spelling is that reading");
  }
}
