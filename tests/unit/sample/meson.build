unit_sources += files(
  'connections_test.cc',
  'journal_test.cc',
  'kills_test.cc',
  'ledger_test.cc',
  'lessons_test.cc',
  'pod_sampler_test.cc',
  'report_keeper_test.cc',
  'window_test.cc',
)
