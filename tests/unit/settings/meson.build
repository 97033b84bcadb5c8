unit_sources += files(
  'selector_test.cc',
  'settings_test.cc',
)
