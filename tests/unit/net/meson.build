unit_sources += files(
  'endpoint_test.cc',
  'server_test.cc',
)
