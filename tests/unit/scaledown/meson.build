unit_sources += files(
  'arrangement_test.cc',
  'cut_test.cc',
  'hold_test.cc',
  'places_test.cc',
)
