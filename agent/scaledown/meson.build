sources = files(
  'planner.cc',
  'idle_pod_search.cc',
  'deletion_order.cc',
  'deletion_reviews.cc',
  'hold.cc',
  'hold_clock.cc',
  'hold_upkeep.cc',
  'turns.cc',
  'work.cc',
  'victims.cc',
)
uses = ['cost']
needs = []
