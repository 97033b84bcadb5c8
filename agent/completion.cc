// Shell completion. `__complete WORDS...` prints candidates for the last word, in the form that kubectl expects of
// plugins.
#include "agent/cli/kubectl.h"
#include "agent/flags.h"

namespace podcost {
namespace {

const std::map<std::string, std::string> kScripts = {{"bash", R"sh(_podcost() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | grep -v '^:')
}
complete -o default -F _podcost podcost kubectl-podcost
)sh"},
                                                     {"zsh", R"sh(#compdef podcost kubectl-podcost
_podcost() {
  local -a found
  found=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null | grep -v '^:')"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _podcost podcost kubectl-podcost
)sh"},
                                                     {"fish", R"sh(function __podcost_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null | string match -v -r '^:'
end
complete -c podcost -f -a '(__podcost_complete)'
complete -c kubectl-podcost -f -a '(__podcost_complete)'
)sh"}};

std::vector<std::string> names_from_cluster(const std::vector<std::string>& words, std::vector<std::string> arguments,
                                            bool with_type) {
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag != "-n" && flag != "--namespace" && flag != "--context" && flag != "--kubeconfig") continue;
    if (flag != words[i]) arguments.push_back(words[i]);
    if (flag == words[i] && i + 2 < words.size()) arguments.push_back(flag + "=" + words[i + 1]);
  }
  arguments.insert(arguments.end(), {"--output=name", "--request-timeout=3s"});
  std::vector<std::string> names = split(cli::run_kubectl({}, arguments).value_or(""), '\n');
  for (std::string& name : names) {
    const size_t slash = name.find('/');
    if (arguments.front() == "get")
      name = (with_type ? name.substr(0, std::min(slash, name.find('.'))) + "/" : "") + name.substr(slash + 1);
  }
  return names;
}

std::vector<std::string> candidates(const CLI::App& app, const std::vector<std::string>& words) {
  std::vector<std::string> found;
  const CLI::App* command = nullptr;
  for (const CLI::App* each : app.get_subcommands({})) {
    if (words.size() == 1) found.push_back(each->get_name());
    if (each->get_name() == words.front()) command = each;
  }
  if (words.size() == 1 || command == nullptr) return found;

  const std::string& before = words[words.size() - 2];
  if (before == "-n" || before == "--namespace" || before == "--podcost-namespace")
    return names_from_cluster(words, {"get", "namespaces"}, false);
  if (before == "--context") return names_from_cluster(words, {"config", "get-contexts"}, false);
  if (before == "-o" || before == "--output") return {"json"};
  if (words.back().starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) found.push_back("--" + name);
    }
    return found;
  }
  const CLI::Option* awaiting = before.starts_with('-') ? command->get_option_no_throw(before) : nullptr;
  if (awaiting != nullptr && awaiting->get_expected_min() > 0) return {};
  if (words.front() == "top") return {"pods", "containers", "nodes"};
  if (words.front() == "completion") return {"bash", "zsh", "fish"};
  if (words.front() == "explain") return names_from_cluster(words, {"get", "pods"}, false);
  if (words.front() == "suggest" || words.front() == "history")
    return names_from_cluster(words, {"get", "deployments,statefulsets,daemonsets,cronjobs"}, true);
  if (words.front() == "scale") return names_from_cluster(words, {"get", "deployments,statefulsets,replicasets"}, true);
  return {};
}

}  // namespace

void add_completion_command(CLI::App& app, Action& chosen) {
  static std::string shell;
  Flags flags(app, "completion", "Print a script that completes podcost's words in a shell",
              {"bash >/etc/bash_completion.d/podcost"});
  flags.choice("shell", shell, {"bash", "zsh", "fish"}, "The shell")->required();
  flags.on_run(chosen, [] {
    fmt::print("{}", kScripts.at(shell));
    return Result<>();
  });
}

void complete(const CLI::App& app, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  for (const std::string& candidate : candidates(app, words)) {
    if (candidate.starts_with(words.back())) fmt::print("{}\n", printable(candidate));
  }
  // 4 tells the shell not to offer files.
  fmt::print(":{}\n",
             words.front() == "check" || (words.size() > 1 && words[words.size() - 2] == "--kubeconfig") ? 0 : 4);
}

}  // namespace podcost
