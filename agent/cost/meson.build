sources = files(
  'budget.cc',
  'cost.cc',
  'event_queue.cc',
  'patch.cc',
  'pod_end_tracker.cc',
  'protection.cc',
  'publication.cc',
  'trend.cc',
  'valuation.cc',
  'write_round.cc',
)
uses = ['settings']
needs = []
