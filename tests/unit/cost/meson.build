unit_sources += files(
  'cost_test.cc',
  'event_queue_test.cc',
  'publication_test.cc',
  'upgraded_node_test.cc',
  'valuation_test.cc',
  'write_policy_test.cc',
)
