sources = files(
  'budget.cc',
  'cost.cc',
  'pod_end_tracker.cc',
  'event_queue.cc',
  'patch.cc',
  'protection.cc',
  'publication.cc',
  'trend.cc',
  'valuation.cc',
  'write_round.cc',
)
uses = ['settings']
needs = []
