sources = files(
  'hold_warnings.cc',
  'review.cc',
  'settings.cc',
  'sources.cc',
  'values.cc',
)
uses = ['model']
needs = [probes]
