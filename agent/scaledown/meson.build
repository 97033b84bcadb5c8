sources = files(
  'arrangement.cc',
  'canvass.cc',
  'cut.cc',
  'grants.cc',
  'hold.cc',
  'places.cc',
  'victims.cc',
)
uses = ['cost']
needs = []
