cgroups_needs = [fmt, dependency('libcgroup')]
cgroups = declare_dependency(
  link_with: static_library(
    'cgroups',
    'cgroup.cc',
    'file.cc',
    'hierarchy.cc',
    'lines.cc',
    'name.cc',
    'network.cc',
    'parse.cc',
    'processes.cc',
    'tree.cc',
    include_directories: root,
    dependencies: cgroups_needs,
  ),
  include_directories: root,
  dependencies: cgroups_needs,
)
