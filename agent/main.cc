// One binary for every command. Installed as kubectl-podcost, it is kubectl's plugin.
#include "agent/flags.h"

namespace {

int refuse(const std::string& message, int status) {
  if (!message.empty()) fmt::print(stderr, "error: {}\n", podcost::printable(message));
  return status;
}

// kubectl takes `-o=json`, and flags before the command; CLI11 takes neither.
std::vector<std::string> as_kubectl_takes(const CLI::App& app, const std::vector<std::string>& given) {
  std::vector<std::string> words;
  for (const std::string& word : given) {
    if (word.size() > 3 && word[0] == '-' && std::isalpha(static_cast<unsigned char>(word[1])) != 0 && word[2] == '=') {
      words.insert(words.end(), {word.substr(0, 2), word.substr(3)});
    } else {
      words.push_back(word);
    }
  }
  for (auto word = words.begin(); word != words.end() && words.front().starts_with('-'); ++word) {
    const auto named = app.get_subcommands([&](const CLI::App* command) { return command->get_name() == *word; });
    if (named.empty()) continue;
    const std::string& before = *std::prev(word);
    const CLI::Option* flag = before.starts_with('-') ? named.front()->get_option_no_throw(before) : nullptr;
    if (flag == nullptr || flag->get_expected_min() == 0) std::rotate(words.begin(), word, std::next(word));
  }
  return words;
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_plugin = argc > 0 && std::string_view(argv[0]).ends_with("kubectl-podcost");
  CLI::App app(
      "Keeps busy pods' work through scale-ins, rollouts and drains, and gives containers memory before they are "
      "killed.",
      is_plugin ? "kubectl podcost" : "podcost");
  app.set_version_flag("--version", "podcost " PODCOST_VERSION);
  app.footer(fmt::format("Examples:\n  {0} status\n  {0} top pods -A\n  {0} history -A", app.get_name()));
  app.require_subcommand(0, 1);
  podcost::Action action;
  podcost::add_user_commands(app, action);
  podcost::add_server_commands(app, action);
  podcost::add_completion_command(app, action);
  if (argc > 1 && std::string_view(argv[1]) == "__complete") {
    podcost::complete(app, {argv + 2, argv + argc});
    return 0;
  }

  try {
    const auto words = as_kubectl_takes(app, {argv + std::min(argc, 1), argv + argc});
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));  // CLI11 takes them from the back
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    return refuse(fmt::format("{}; see {} {}--help", error.what(), app.get_name(),
                              commands.empty() ? "" : commands.front()->get_name() + " "),
                  2);
  }
  if (!action) {
    fmt::print(stderr, "{}", app.help());
    return 2;
  }
  const podcost::Result<> result = action();
  return result ? 0 : refuse(result.error(), 1);
}
