sources = files(
  'arranging.cc',
  'check.cc',
  'diagnosis.cc',
  'explain.cc',
  'fleet.cc',
  'history.cc',
  'kubectl.cc',
  'listing.cc',
  'manifests.cc',
  'names.cc',
  'output.cc',
  'reports.cc',
  'scalable.cc',
  'scale.cc',
  'sizing.cc',
  'status.cc',
  'suggest.cc',
  'top.cc',
  'victims.cc',
  'yaml.cc',
)
uses = ['protocol']
needs = [dependency('yaml-cpp', static: true)]
