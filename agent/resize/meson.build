sources = files(
  'fit.cc',
  'gauge.cc',
  'need_meter.cc',
  'plan.cc',
  'pod_resizer.cc',
  'resize.cc',
  'withdraw.cc',
)
uses = ['sample', 'settings']
needs = []
