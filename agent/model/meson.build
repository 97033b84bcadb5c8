sources = files(
  'autoscalers.cc',
  'objects.cc',
  'owners.cc',
  'problem.cc',
  'selector.cc',
)
uses = ['base']
needs = []
