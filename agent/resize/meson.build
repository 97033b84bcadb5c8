sources = files(
  'fit.cc',
  'container_monitor.cc',
  'need_meter.cc',
  'plan.cc',
  'pod_resizer.cc',
  'resize.cc',
  'withdraw.cc',
)
uses = ['sample', 'settings']
needs = []
