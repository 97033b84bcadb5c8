unit_sources += files(
  'admission_test.cc',
  'api_test.cc',
  'decode_test.cc',
  'formats_test.cc',
  'informer_test.cc',
  'pod_store_test.cc',
  'splitter_test.cc',
  'untracked_test.cc',
)
