unit_sources += files(
  'cgroup_read_test.cc',
  'cgroup_tree_test.cc',
  'network_test.cc',
  'processes_test.cc',
)
