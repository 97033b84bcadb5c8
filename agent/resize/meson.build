sources = files(
  'backoff.cc',
  'container_monitor.cc',
  'fit.cc',
  'need_meter.cc',
  'plan.cc',
  'pod_needs.cc',
  'pod_resizer.cc',
  'resize.cc',
  'vpa_conflicts.cc',
  'withdraw.cc',
)
uses = ['sample', 'settings']
needs = []
