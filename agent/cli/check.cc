// `podcost check`: tries an endpoint, or a saved reply, as the agent would.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "agent/base/json.h"
#include "agent/cli/manifests.h"
#include "agent/cli/options.h"
#include "agent/cli/output.h"
#include "agent/cost/cost.h"
#include "agent/protocol/endpoint.h"
#include "probes/header.h"
#include "probes/reply.h"

namespace podcost::cli {
namespace {

constexpr size_t kMaxFileBytes = 8 << 20;
constexpr size_t kMaxListedReadings = 1000;
constexpr size_t kMaxPrintedReadings = 40;

struct Findings {
  std::string format;
  std::map<std::string, double> readings;
  size_t unlisted = 0;
  std::optional<double> value;
  std::vector<std::string> notes;
  std::string error;
};

// A name that is no file but looks like localhost:8080/cost is a URL.
std::optional<std::string> as_url(const std::string& source) {
  if (source.find("://") != std::string::npos) return source;
  const size_t colon = source.substr(0, source.find('/')).rfind(':');
  const bool has_port = colon != std::string::npos && std::isdigit(static_cast<unsigned char>(source[colon + 1])) != 0;
  return has_port && access(source.c_str(), F_OK) != 0 ? std::optional("http://" + source) : std::nullopt;
}

// It stops a little past the limit, so that an endless file is refused as too large.
Result<Source> read_source(const std::string& name) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(name == "-" ? stdin : std::fopen(name.c_str(), "re"), std::fclose);
  Source source{name};
  std::array<char, 16384> buffer;
  for (size_t length = 0; file && source.text.size() <= kMaxFileBytes &&
                          (length = std::fread(buffer.data(), 1, buffer.size(), file.get())) > 0;)
    source.text.append(buffer.data(), length);
  if (!file || std::ferror(file.get()) != 0) return fail("cannot read {}: {}", name, std::strerror(errno));
  return source;
}

probes::Fetch saved_fetch(net::Loop& loop, const net::Lifetime& caller, const Result<Source>& saved) {
  return [&loop, &caller, &saved](const probes::Plan& /*plan*/, const auto& body, const auto& done) {
    probes::Trouble trouble;
    if (saved) {
      body(saved->text);
    } else {
      trouble = {probes::Outcome::unreachable, saved.error()};
    }
    loop.post(caller, [done, trouble] { done(trouble); });
    return nullptr;
  };
}

Result<> check_as_manifests(const CheckOptions& options, const Result<Source>& first) {
  std::vector<Source> sources;
  for (size_t i = 0; i <= options.more_sources.size(); ++i) {
    Result<Source> source = i == 0 ? first : read_source(options.more_sources[i - 1]);
    if (!source) return tl::make_unexpected(source.error());
    if (source->text.size() > kMaxFileBytes) return fail("{} is larger than {} MiB", source->name, kMaxFileBytes >> 20);
    sources.push_back(std::move(*source));
  }
  return check_manifests(sources, options.output);
}

Result<probes::Plan> plan_of(const CheckOptions& options, const probes::Expression& expression) {
  const auto url = as_url(options.source);
  if (url && !lower_case(*url).starts_with("http://") && !lower_case(*url).starts_with("https://")) {
    return fail("expected an http or https URL, or a file");
  }
  if (!url && (!options.headers.empty() || options.keep_alive)) {
    return fail("--header and --keep-alive need a URL, and not a saved reply");
  }
  probes::Plan plan{.url = url.value_or(options.source),
                    .interval = 1s,
                    .timeout = options.timeout,
                    .expressions = {expression},
                    .keep_alive = options.keep_alive};
  // The reply is fetched and listed even for an expression that reads nothing from it.
  if (!expression.needs_reply()) plan.expressions.push_back(*probes::Expression::parse("cost"));
  for (const std::string& header : options.headers) {
    const size_t colon = header.find(':');
    if (colon == std::string::npos) return fail("--header: expected NAME:VALUE, such as Host:shop.example.com");
    const auto& [name, value] = plan.headers.emplace_back(header.substr(0, colon), header.substr(colon + 1));
    if (const auto problem = probes::header_problem(name, value)) {
      return fail("--header {}: {}", printable(name, 200), *problem);
    }
  }
  return plan;
}

// `jobs[*].age` for `jobs[2].age`.
std::string with_any_index(const std::string& listed) {
  const auto parsed = probes::Expression::parse(listed);
  if (!parsed || parsed->readings().empty()) return listed;
  std::string spelling;
  for (probes::Step step : parsed->readings().front().path) {
    if (step.kind == probes::Step::Kind::index) step.kind = probes::Step::Kind::any;
    probes::spell(spelling, step);
  }
  return spelling;
}

// The listed reading that `reading` most likely misspells, or an empty string.
std::string likely_meant(const probes::Reading& reading, const Findings& findings) {
  std::string asked;
  for (const probes::Step& step : reading.path) probes::spell(asked, step);
  std::vector<std::string> names;
  const bool has_any = asked.find("[*]") != std::string::npos;
  for (const auto& [name, value] : findings.readings) {
    names.push_back(has_any ? with_any_index(name) : name.substr(0, name.find('{')));
  }
  const std::string nearest = nearest_word(asked, names);
  return nearest == asked ? "" : nearest;
}

std::string hint(const probes::Expression& expression, const probes::Poll& poll, const Findings& findings) {
  const bool may_be_absent = protocol::may_advise_or_zero(expression, poll);
  for (const probes::Reading& reading : expression.readings()) {
    const auto found = poll.readings.find(reading.text);
    if (found == poll.readings.end() || found->second) continue;
    if (reading.of_cgroup) return "; only the agent can read it";
    if (const std::string meant = likely_meant(reading, findings); !meant.empty()) {
      return fmt::format("; did you mean {}?", meant);
    }
    return fmt::format("; choose one that it has with --expression{}",
                       may_be_absent ? ", or add `or 0` if an idle program leaves it out" : "");
  }
  return may_be_absent ? "; add `or 0` if that means idle" : "";
}

Findings examine(const CheckOptions& options, const probes::Expression& expression, const Result<Source>& saved) {
  const auto asked = plan_of(options, expression);
  if (!asked) return {.error = asked.error()};
  net::Loop loop;
  const net::Lifetime lifetime;
  net::Client client(loop, 1);
  const auto url = as_url(options.source);
  const probes::Fetch source =
      !url ? saved_fetch(loop, lifetime, saved) : [&](const probes::Plan& plan, auto body, auto done) {
        return protocol::fetch_endpoint(client, plan, std::move(body), std::move(done));
      };

  // The poller sees the reply as it does in the agent. A second reader lists all that is in it.
  Findings findings;
  std::optional<probes::ReplyReader> lister;
  const auto list = [&](const std::string& name, double value) {
    if (findings.readings.size() < kMaxListedReadings || findings.readings.contains(name)) {
      findings.readings[name] += value;
    } else {
      ++findings.unlisted;
    }
  };
  std::optional<probes::Poll> poll;
  probes::Poller poller(
      *asked, 0,
      {.fetch =
           [&](const probes::Plan& plan, const auto& body, const auto& done) {
             findings = {};
             lister.emplace(std::span<const probes::Reading>(), list);
             return source(
                 plan, [&lister, body](std::string_view bytes) { return lister->feed(bytes), body(bytes); }, done);
           },
       .cgroup = [](const probes::Reading&) { return std::nullopt; },
       .now = Clock::now,
       .done = [&](const probes::Poll& result) { poll = result; }});
  poller.poll_now();
  loop.run_until([&] { return poll.has_value(); });
  const auto is_rate = [](const auto& reading) { return reading.first.starts_with("rate("); };
  if (url && std::any_of(poll->readings.begin(), poll->readings.end(), is_rate)) {
    poll.reset();
    loop.after(lifetime, 1s, [&] { poller.poll_now(); });
    loop.run_until([&] { return poll.has_value(); });
  }

  if (!poll->trouble) lister->finish();
  findings.format = poll->trouble ? "" : lister->format();
  findings.value = poll->values.front();
  findings.notes = poll->notes;
  if (poll->trouble) {
    findings.error = poll->trouble->message;
  } else if (!findings.value) {
    findings.error = protocol::why_no_value(expression, *poll) + hint(expression, *poll, findings);
  }
  return findings;
}

void print_findings(const Findings& findings, const CheckOptions& options) {
  if (!findings.format.empty())
    fmt::print("Format:      {}\nReadings:    {}\n", findings.format, findings.readings.size() + findings.unlisted);
  size_t printed = 0;
  for (const auto& [name, value] : findings.readings) {
    if (printed++ < kMaxPrintedReadings) fmt::print("  {} = {}\n", printable(name, 200), value);
  }
  if (printed > kMaxPrintedReadings) fmt::print("  ... -o json lists up to {}\n", kMaxListedReadings);
  for (const std::string& note : findings.notes) fmt::print("Note:        {}\n", printable(note, 2000));
  if (!findings.error.empty()) return;
  fmt::print("Expression:  {} = {}\nCost:        {}\n", printable(options.expression), *findings.value,
             cost::to_cost(*findings.value, options.multiplier));
}

}  // namespace

Result<> check(const CheckOptions& options) {
  if (as_url(options.source) && !options.more_sources.empty())
    return fail("only manifests can be checked several at once");
  const Result<Source> saved = as_url(options.source) ? Source{} : read_source(options.source);
  if (!options.more_sources.empty() ||
      (saved && options.expression == CheckOptions().expression && is_manifest(*saved)))
    return check_as_manifests(options, saved);
  const auto expression = probes::Expression::parse(trim(options.expression));
  const Findings findings = expression ? examine(options, *expression, saved)
                                       : Findings{.error = "the expression is not valid: " + expression.error()};
  if (is_data(options.output)) {
    Json json = {{"format", findings.format}, {"readings", findings.readings}, {"cost", nullptr}, {"value", nullptr}};
    json["notes"] = findings.notes;
    if (findings.error.empty()) {
      json["cost"] = cost::to_cost(*findings.value, options.multiplier);
      json["value"] = *findings.value;
    } else {
      json["error"] = findings.error;
    }
    print_data(options.output, json);
  } else {
    print_findings(findings, options);
  }
  if (findings.error.empty()) return {};
  if (options.default_cost == 0 || !expression) return tl::make_unexpected(findings.error);
  return fail("{}; the pod would fall back on the cost {}", findings.error,
              cost::to_cost(options.default_cost, options.multiplier));
}

}  // namespace podcost::cli
