sources = files(
  'review.cc',
  'settings.cc',
  'sources.cc',
  'values.cc',
)
uses = ['model']
needs = [probes]
