sources = files(
  'buckets.cc',
  'connections.cc',
  'daybook.cc',
  'journal.cc',
  'kills.cc',
  'ledger.cc',
  'lessons.cc',
  'passes.cc',
  'pod_sampler.cc',
  'pod_sampler_naming.cc',
  'report.cc',
  'report_keeper.cc',
  'window.cc',
)
uses = ['model']
needs = []
