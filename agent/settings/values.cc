#include "agent/settings/values.h"

#include <algorithm>

#include "probes/header.h"
#include "probes/number.h"

namespace podcost::settings {

Result<int> parse_port(std::string_view text, const model::Pod& pod) {
  if (const auto number = probes::parse_number(text);
      number && *number >= 1 && *number <= 65535 && *number == std::floor(*number)) {
    return static_cast<int>(*number);
  }
  std::vector<std::string> names;
  for (const model::Container& container : pod.containers) {
    for (const auto& [name, number] : container.ports) {
      if (name.empty()) continue;
      if (name == lower_case(text)) return number;
      names.push_back(name);
    }
  }
  return fail("expected a port number from 1 to 65535, or the name of a container port ({})",
              names.empty() ? "the pod names none" : join(names, ", "));
}

Result<std::string> parse_path(std::string_view text) {
  const bool has_control = std::any_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x20 || c == 0x7F; });
  if (text.size() > 1024 || has_control || text.substr(0, text.find('?')).find("://") != std::string_view::npos) {
    return fail("expected a path such as /cost, of at most 1024 characters, with no scheme or host");
  }
  // The slash ends the URL's host, whatever follows it.
  return (text.starts_with('/') ? "" : "/") + url_escape(text, "/?&=%+,;:@!$'()*");
}

Result<std::string> parse_choice(std::string_view text, std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (lower_case(choice) == lower_case(text)) return choice;
  }
  return fail("expected {}", join({choices.begin(), choices.end()}, " or "));
}

Result<bool> parse_switch(std::string_view text) {
  return parse_choice(text, {"true", "false"}).map([](const std::string& choice) { return choice == "true"; });
}

Result<std::string> parse_header(std::string_view name, std::string_view value) {
  if (const auto problem = probes::header_problem(name, value)) return fail("{}", *problem);
  return std::string(value);
}

Result<Duration> parse_span(std::string_view text, Duration least, Duration most) {
  const auto duration = parse_duration(text);
  if (duration && *duration >= least && *duration <= most) return *duration;
  return fail("expected a duration such as 5s, from {} to {}", format_duration(least), format_duration(most));
}

Result<double> parse_finite(std::string_view text) {
  const auto number = probes::parse_number(text);
  if (number && std::isfinite(*number)) return *number;
  return fail("expected a number");
}

Result<probes::Expression> parse_expression(std::string_view text) { return probes::Expression::parse(text); }

template <typename Amount>
Result<Bounds<Amount>> parse_bounds(std::string_view text, model::ResourceOf<Amount> resource) {
  constexpr bool memory = model::ResourceOf<Amount>::kIsMemory;
  const auto amount = [&](std::string_view part) {
    std::optional<Amount> parsed;
    if constexpr (memory) {
      parsed = parse_bytes(part);
    } else {
      parsed = parse_millicores(part);
    }
    return parsed && *parsed >= resource.step() ? parsed : std::nullopt;  // "512m" of memory is half a byte
  };
  const size_t dots = text.find("..");
  const bool is_range = dots != std::string_view::npos;
  const auto lower = is_range ? amount(text.substr(0, dots)) : std::nullopt;
  const auto upper = amount(is_range ? text.substr(dots + 2) : text);
  if (upper && (!is_range || (lower && *lower <= *upper))) return Bounds<Amount>{lower, *upper};
  return fail("expected an upper bound such as {}, or a rising range such as {}", memory ? "2Gi" : "2",
              memory ? "128Mi..2Gi" : "100m..2");
}
template Result<Bounds<Millicores>> parse_bounds(std::string_view, model::ResourceOf<Millicores>);
template Result<Bounds<Bytes>> parse_bounds(std::string_view, model::ResourceOf<Bytes>);

}  // namespace podcost::settings
