sources = files(
  'arrangement.cc',
  'canvass.cc',
  'cut.cc',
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
