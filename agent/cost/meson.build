sources = files(
  'budget.cc',
  'cost.cc',
  'departure.cc',
  'event_queue.cc',
  'patch.cc',
  'protection.cc',
  'publication.cc',
  'trend.cc',
  'valuation.cc',
)
uses = ['settings']
needs = []
