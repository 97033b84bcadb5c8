unit_sources += files(
  'generated_test.cc',
  'selector_test.cc',
  'settings_test.cc',
)
