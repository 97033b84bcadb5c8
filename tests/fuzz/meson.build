if cpp.get_id() != 'clang'
  error('the fuzzers need clang; tests/fuzz/run builds them')
endif

# The agent's parsers and their readers, without the libraries that they share with network code.
parsers = declare_dependency(
  link_with: static_library(
    'parsers',
    '../../agent/base/json.cc',
    '../../agent/base/quantity.cc',
    '../../agent/base/text.cc',
    '../../agent/base/time.cc',
    '../../agent/cost/patch.cc',
    '../../agent/kube/autoscaler_codec.cc',
    '../../agent/model/autoscalers.cc',
    '../../agent/kube/decode.cc',
    '../../agent/model/objects.cc',
    '../../agent/model/selector.cc',
    '../../agent/kube/splitter.cc',
    '../../agent/kube/state_codec.cc',
    '../../agent/kube/usage_codec.cc',
    '../../agent/settings/settings.cc',
    '../../agent/settings/sources.cc',
    '../../agent/settings/values.cc',
    '../../agent/sample/buckets.cc',
    '../../agent/recommend/history.cc',
    '../../agent/recommend/recommend.cc',
    '../../agent/sample/report.cc',
    dependencies: [json, probes],
  ),
  dependencies: [json, probes, dependency('libcurl')],
)

foreach name, needs : {'cgroup': cgroups, 'expression': probes, 'reply': probes, 'values': parsers, 'watch': parsers}
  executable(name, name + '.cc', dependencies: needs, link_args: '-fsanitize=fuzzer')
endforeach
