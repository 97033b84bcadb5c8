# Linked statically, RE2 takes no memory until a pattern is used.
probes_needs = [fmt, dependency('zlib'), dependency('re2', static: true)]
probes = declare_dependency(
  link_with: static_library(
    'probes',
    'decoder.cc',
    'expression.cc',
    'reading_collector.cc',
    'header.cc',
    'json_scanner.cc',
    'json_selector.cc',
    'number.cc',
    'parser.cc',
    'pattern.cc',
    'poller.cc',
    'rate.cc',
    'reading.cc',
    'reply.cc',
    'sample_line.cc',
    'status_line.cc',
    'tally.cc',
    'text_scanner.cc',
    include_directories: root,
    dependencies: probes_needs,
  ),
  include_directories: root,
  dependencies: probes_needs,
)
