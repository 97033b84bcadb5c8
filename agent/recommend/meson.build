sources = files(
  'adviser.cc',
  'election.cc',
  'history.cc',
  'history_keeper.cc',
  'recommend.cc',
  'reports.cc',
  'suggestion.cc',
  'vpa_status.cc',
)
uses = ['sample']
needs = []
