unit_sources += files(
  'fit_test.cc',
  'need_meter_test.cc',
  'pod_resizer_test.cc',
  'resize_test.cc',
)
