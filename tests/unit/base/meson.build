unit_sources += files(
  'base_test.cc',
)
