unit_sources += files(
  'adviser_test.cc',
  'election_test.cc',
  'history_keeper_test.cc',
  'recommend_test.cc',
  'suggestion_test.cc',
  'updater_test.cc',
)
